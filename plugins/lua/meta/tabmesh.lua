---@meta tabmesh

--# The Lua API
--
-- A plugin is Lua 5.4 with the global `tabmesh`. [The guide](plugins.md) shows how to write one, and
-- `tabmesh plugin types` gives this reference to your editor.
--
-- | Kind of function | Means |
-- |---|---|
-- | Read | May be called anywhere, also in a view's `render` |
-- | Change | Changes state and causes a redraw. It raises in `render` |
-- | Wait | Pauses its handler while others run. It raises in `render` |
--
-- A bad argument raises an error. What fails at run time returns `nil` and a message. Durations are in seconds.
--
-- | Limit | Past it |
-- |---|---|
-- | 64 MiB for each plugin | The handler fails |
-- | 50 million instructions, or 2 s of processor time, between two waits | The handler fails, and `pcall` cannot catch that |
-- | 5 s inside one library function | The host is replaced, and the plugin is not loaded until the next reload |
-- | 5 failures of a handler in a row, where running out of time or memory counts twice | It is detached until the next reload, and the person is told. Returning `nil` and a message from a tool or command is no failure |
-- | 10 s to load | The plugin has failed, and nothing of it stays registered |
-- | 10,000 events that wait for a plugin's hooks | It misses later ones, and the person is told |
--
-- `os.exit`, `os.execute`, `os.setlocale`, `io.popen` and `__gc` raise an error. `io.read` reads nothing, `io.write` goes to
-- the log, `debug` has only `traceback`, and only text can be loaded.
--
-- `require "a.b"` loads `a/b.lua` or `a/b/init.lua`. It looks in the home's `lua/`, then in `lua/` and at the top of this
-- plugin and of each added one, and then in what is built in, as `stock.NAME`. A project's Lua looks in its trusted
-- files first, and its `dofile` and `loadfile` read only those.

---@class tabmesh
tabmesh = {}

--## The plugin

---@class tabmesh.plugin
---@field name string As `tabmesh plugin list` shows it
---@field folder? string Where its files are. The stock plugin has none
---@field project? string For a project's Lua, the folder that holds `.tabmesh`
tabmesh.plugin = {}

---Read. A folder in the node's home for this plugin's own files. It is made on first use.
---@return string? path
---@return string? error
function tabmesh.plugin.data_folder() end

---Read. The node's `config.toml`, as it is now. A setting that it leaves out is `nil`. A plugin's own settings go under
---`[plugin.NAME]`.
---@return table<string, any>? settings
---@return string? error
function tabmesh.settings() end

---Read. Writes a line to `logs/plugins.log` in the node's home, as `print` does.
---@param ... any
function tabmesh.log(...) end

---Change. Puts a notice in the person's inbox, to say that something is wrong with this plugin.
---@param text string
function tabmesh.warn(text) end

---What registering anything returns.
---@class tabmesh.Handle
local Handle = {}

---Change. Removes what was registered. For `tabmesh.spawn`, it ends the function and its processes.
function Handle:cancel() end

--## Events and requests

---An event as `tabmesh events --json` prints it.
---@class tabmesh.Event
---@field type string
---@field cursor integer Rises by one with each event
---@field at integer Milliseconds since the Unix epoch
---@field [string] any The fields of its type

---@alias tabmesh.EventType
---| "message"
---| "delivery"
---| "settled"
---| "retracted"
---| "agent"
---| "peer"
---| "changed"
---| "approval_opened"
---| "approval_closed"
---| "*"

---Change. Calls `hook` for each event of a type, or with `"*"` of every type. A plugin's hooks run one at a
---time, in the order of the events, so hand slow work to `tabmesh.spawn`.
---@param type tabmesh.EventType
---@param hook fun(event: tabmesh.Event)
---@return tabmesh.Handle
function tabmesh.on(type, hook) end

---Wait. Makes any request of [the client protocol](protocol.md), except those that are kept for people. A stream
---that ends, such as `log`, is returned as a list. A reply of `null` is `nil` with no message.
---@param op string
---@param fields? table<string, any> An empty table is a list wherever the request wants one
---@return any reply
---@return string? error
---@return string? code Such as `not_found`
function tabmesh.request(op, fields) end

--## Time

---Change. Runs a function beside the current one, as a handler of its own.
---@param run fun()
---@return tabmesh.Handle
function tabmesh.spawn(run) end

tabmesh.timer = {}

---Change. Calls `run` once, after a time.
---@param seconds number
---@param run fun()
---@return tabmesh.Handle
function tabmesh.timer.after(seconds, run) end

---Change. Calls `run` at an interval. A call that is due while the last one still runs is left out.
---@param seconds number At least 0.01
---@param run fun()
---@return tabmesh.Handle
function tabmesh.timer.every(seconds, run) end

---Change. Calls `run` on a schedule, in local time. Times that pass while the node is down are left out.
---@param schedule string As in a crontab, such as `0 9 * * MON-FRI` or `@daily`. A sixth field, in front, is seconds
---@param run fun()
---@return tabmesh.Handle
function tabmesh.timer.cron(schedule, run) end

---Wait. Pauses this handler.
---@param seconds number
function tabmesh.timer.sleep(seconds) end

tabmesh.clock = {}

---Read. The time as events and replies give it.
---@return integer milliseconds Since the Unix epoch
function tabmesh.clock.now() end

---Read. A clock that never goes back, for measuring.
---@return number seconds
function tabmesh.clock.monotonic() end

--## Processes and models

---@class tabmesh.ProcessOptions
---@field stdin? string Default: nothing
---@field cwd? string Default: the project for a project's Lua, and otherwise the user's home folder
---@field env? table<string, string|false> Variables to set, or with `false` to remove
---@field inherit? "terminal"|"node" Whose environment `env` is added to. Default: that of a new terminal of the person's
---@field timeout? number Default: 60
---@field linger? boolean What the program leaves running in the background goes on until the host ends

---@class tabmesh.ProcessResult
---@field ok boolean Whether `status` is 0
---@field status integer Its exit status, or 128 plus the signal that ended it
---@field stdout string The first 4 MiB
---@field stderr string The first 4 MiB
---@field truncated boolean Whether either was longer

tabmesh.process = {}

---Wait. Runs a program in a process group of its own, which ends when the program does, at the timeout, or when the
---handler is cancelled. It fails only if the program cannot start or times out. For a shell, run
---`{ "sh", "-c", script, "sh", argument }`.
---@param argv string[] The program and its arguments
---@param options? tabmesh.ProcessOptions
---@return tabmesh.ProcessResult? result
---@return string? error
function tabmesh.process.run(argv, options) end

---@class tabmesh.ModelCall
---@field prompt string
---@field system? string
---@field model? string `PROVIDER/MODEL`. Default: `TABMESH_MODEL`
---@field mock? string A file of scripted replies, in place of a model
---@field timeout? number Default: 300

tabmesh.agent = {}

---Wait. Asks a model one question, with no tools. Keys come from the environment of the person's terminal.
---@param call tabmesh.ModelCall|string A string is the prompt
---@return string? answer
---@return string? error
function tabmesh.agent.call(call) end

--## Files
--
-- Lua's `io` and `os` work too. These add what they lack. Give absolute paths.

---@class tabmesh.Stat
---@field kind "file"|"folder"|"link"|"other"
---@field size integer In bytes
---@field mode integer Its permissions
---@field modified integer Milliseconds since the Unix epoch

tabmesh.fs = {}

---Read. Describes a path, without following a link at its end.
---@param path string
---@return tabmesh.Stat? stat
---@return string? error
function tabmesh.fs.stat(path) end

---Read. Resolves each link and `..` in a path that exists.
---@param path string
---@return string? path
---@return string? error
function tabmesh.fs.realpath(path) end

---Read. The names in a folder, sorted.
---@param folder string
---@return string[]? names
---@return string? error
function tabmesh.fs.list(folder) end

---Read. The contents of a regular file of at most 16 MiB.
---@param path string
---@return string? contents
---@return string? error
function tabmesh.fs.read(path) end

---Change. Replaces a file in one step, so that nobody sees half of it. It writes through a link.
---@param path string
---@param contents string
---@param options? { mode?: integer } Default: the file's present permissions
---@return true? done
---@return string? error
function tabmesh.fs.write(path, contents, options) end

---Change. Makes a folder, and any that are missing above it.
---@param path string
---@return true? done
---@return string? error
function tabmesh.fs.mkdir(path) end

---Change. Removes a file, a link or an empty folder.
---@param path string
---@param options? { recursive?: boolean } Whether to remove a folder with all that it holds
---@return true? done
---@return string? error
function tabmesh.fs.remove(path, options) end

--## Streams
--
-- A stream is a list of JSON values that belongs to one plugin. It stays on this node and outlasts restarts.
-- It keeps its latest 10,000 entries, or 16 MiB.

---@class tabmesh.StreamEntry
---@field cursor integer Rises with each entry
---@field at integer Milliseconds since the Unix epoch
---@field value any

---@class tabmesh.StreamRange
---@field after? integer A page of the entries after this cursor. The last page is empty
---@field last? integer The latest so many

tabmesh.stream = {}

---Wait. Adds a value, and returns once it is on disk.
---@param stream string
---@param value any
---@return integer? cursor
---@return string? error
function tabmesh.stream.append(stream, value) end

---Wait. Reads entries, oldest first.
---@param stream string
---@param range? tabmesh.StreamRange Default: the first page
---@return tabmesh.StreamEntry[]? entries
---@return string? error
function tabmesh.stream.read(stream, range) end

--## Dialogs
--
-- A dialog shows in every terminal UI and browser of this node, and the first answer counts. One that is dismissed or
-- times out returns `nil` and a message.

---@class tabmesh.Dialog
---@field title string
---@field text? string
---@field timeout? number Default: none

---@class tabmesh.Choice: tabmesh.Dialog
---@field choices string[]

tabmesh.dialog = {}

---Wait. Asks for one of several choices.
---@param dialog tabmesh.Choice
---@return string? choice
---@return string? error
function tabmesh.dialog.choose(dialog) end

---Wait. Asks for yes or no.
---@param dialog tabmesh.Dialog|string A string is the title
---@return boolean? yes
---@return string? error
function tabmesh.dialog.confirm(dialog) end

---Wait. Asks for a line of text.
---@param dialog tabmesh.Dialog|string A string is the title
---@return string? text
---@return string? error
function tabmesh.dialog.input(dialog) end

--## Tools, rules and commands
--
-- The name of a tool, command or view belongs to the first plugin that registers it, and a second gets an error. The
-- stock plugin is the exception: its names give way to any other plugin's.

---@class tabmesh.Context
---@field agent? string The agent that calls the tool, or that the command is for
---@field agent_id? string That agent's id, which unlike its name never changes
---@field harness? string That agent's harness, such as `native`

---@class tabmesh.Tool
---@field name string Up to 64 letters, digits, `_` and `-`, and not a built-in tool's
---@field description string For the model
---@field parameters? table A JSON Schema of the arguments. Default: it takes none
---@field run fun(arguments: table<string, any>, context: tabmesh.Context): any, string? Returns a string, or a table that is sent as JSON, or `nil` and a message for the model

tabmesh.tool = {}

---Change. Adds a tool for the native agent and, through MCP, for every harness.
---@param tool tabmesh.Tool
---@return tabmesh.Handle
function tabmesh.tool.register(tool) end

---A tool call that waits for permission.
---@class tabmesh.RuleRequest
---@field agent string
---@field agent_id string That agent's id, which unlike its name never changes
---@field harness? string That agent's harness, such as `native`
---@field tool string As its harness names it, such as `bash` or `Bash`
---@field subject string The command, path or address that it is about
---@field input any The tool's arguments
---@field cwd? string The folder in which the agent works
---@field turn? string The same for each call of one turn. Only the native agent gives it
---@field allowed_by? string The rule in `config.toml` that allows it, unless a plugin says otherwise

---@alias tabmesh.Verdict
---| "allow"
---| "ask"
---| "deny"

tabmesh.rule = {}

---Change. Adds an approval rule, which returns a verdict and a reason, or nothing if it has no opinion. It may wait. The
---strictest verdict of all rules wins, and a rule that fails counts as `"ask"`. A project's rules are asked only about
---agents in its folder or in one of its git work trees.
---@param rule fun(request: tabmesh.RuleRequest): tabmesh.Verdict?, string?
---@return tabmesh.Handle
function tabmesh.rule.register(rule) end

---@class tabmesh.Command
---@field name string One word, in lower case
---@field description? string For the palette
---@field for_agent? boolean It acts on one agent, on that agent's node. The native agent runs it as `/NAME`, and so any agent can run it on itself
---@field run fun(argument: string, context: tabmesh.Context): string?, string? Returns what to tell the person, if anything, or `nil` and a message

tabmesh.command = {}

---Change. Adds a command to the `:` line, the palette and `tabmesh plugin run`.
---@param command tabmesh.Command
---@return tabmesh.Handle
function tabmesh.command.register(command) end

tabmesh.key = {}

---Change. Has a key run a line. The latest binding wins, but a key that the client has bound keeps its meaning.
---@param key string As in `tui.toml`, such as `D` or `ctrl-t`
---@param line string A command and its argument, or the name of a page
---@return tabmesh.Handle
function tabmesh.key.bind(key, line) end

--## Views
--
-- A view's `render` returns a plan: a list of items, of which later ones are drawn over earlier ones. A single item
-- is a plan too, and so is a string.

---@class tabmesh.ViewContext
---@field width integer In cells
---@field height integer
---@field agent? string For a panel, whose tab it is in
---@field agent_id? string That agent's id, which unlike its name never changes
---@field harness? string That agent's harness, such as `native`

---@class tabmesh.View
---@field name string One word, in lower case
---@field title? string Default: its name
---@field slot? "page"|"panel"|"status" A page of its own (the default), a pane in an agent's tab, or a part of the status line
---@field prepare? fun(context: tabmesh.ViewContext): any Runs before each `render`, and may wait for what that needs. It causes no redraw
---@field render fun(context: tabmesh.ViewContext, prepared: any): tabmesh.Plan?

---@alias tabmesh.Plan tabmesh.Item[]|tabmesh.Item|string

---What does not fit the item, or the view, is cut off.
---@class tabmesh.Item
---@field kind? "text"|"box"|"table"|"gauge" Default: `"text"`
---@field x? integer From 0, the default
---@field y? integer From 0, the default
---@field width? integer Default: to the right edge. In the status line, as wide as its text
---@field height? integer Default: to the bottom edge, or 1 for a gauge
---@field lines? tabmesh.Line[] Of a text
---@field text? tabmesh.Line Of a text, in place of `lines`. A newline in either starts a new line
---@field wrap? boolean Of a text: break long lines between words
---@field title? string Of a box, which is a border along the item's edge
---@field header? string[] Of a table
---@field rows? tabmesh.Row[] Of a table
---@field ratio? number Of a gauge, from 0 to 1
---@field label? string Of a gauge
---@field tone? tabmesh.Tone Of a gauge, or of a text's phrases that have none

---@alias tabmesh.Line tabmesh.Phrase|tabmesh.Phrase[]

---@alias tabmesh.Phrase string|number|{ text: string|number, tone?: tabmesh.Tone }

---@class tabmesh.Row
---@field [integer] tabmesh.Phrase Its cells
---@field command? string A line for the `:` line, which choosing the row runs

---@alias tabmesh.Tone
---| "plain"
---| "strong"
---| "faint"
---| "accent"
---| "good"
---| "warning"
---| "bad"

tabmesh.view = {}

---Change. Adds a page, a panel or a part of the status line, to the terminal UI and the browser.
---@param view tabmesh.View
---@return tabmesh.Handle
function tabmesh.view.register(view) end

---Change. Has the views that are on a screen rendered again. Call it when what they show has changed.
function tabmesh.redraw() end

---@alias tabmesh.Hue
---| "background"
---| "surface"
---| "selection"
---| "text"
---| "faint"
---| "border"
---| "accent"
---| "good"
---| "warning"
---| "bad"

---@class tabmesh.Theme
---@field name string
---@field dark? boolean Whether the built-in dark theme gives the other colours, or the light one. Default: `true`
---@field colours? table<tabmesh.Hue, string> Each as `#rrggbb`

tabmesh.theme = {}

---Change. Sets the colours of the terminal UI and the browser. The latest theme of any plugin wins.
---@param theme? tabmesh.Theme `nil` withdraws this plugin's
function tabmesh.theme.set(theme) end

--## Text and JSON

tabmesh.text = {}

---Read. How many cells a text takes.
---@param text string
---@return integer
function tabmesh.text.width(text) end

---Read. A text cut to a width, with `…` at its end if anything was lost.
---@param text string
---@param width integer
---@return string
function tabmesh.text.truncate(text, width) end

---Read. A text as valid UTF-8 with no control characters but newline and tab, which is safe to show in a terminal.
---@param text string
---@return string
function tabmesh.text.safe(text) end

---Read. The SHA-256 of any bytes, in hex.
---@param bytes string
---@return string
function tabmesh.text.sha256(bytes) end

---Events, replies and arguments are JSON. A `null` field reads as `nil`. A table with the keys 1 to n is a list, and an
---empty one is an object unless it was read as a list.
---@class tabmesh.json
---@field null lightuserdata Writes a `null`. It also stands for one in a list, where `nil` would leave a hole
tabmesh.json = {}

---Read. Writes a value as JSON.
---@param value any
---@return string
function tabmesh.json.encode(value) end

---Read. Reads JSON.
---@param text string
---@return any value
---@return string? error
function tabmesh.json.decode(text) end

---Read. Marks a table as a list, so that it is written as `[]` when it is empty.
---@generic T: table
---@param list? T Default: a new one
---@return T
function tabmesh.json.list(list) end
