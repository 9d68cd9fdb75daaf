-- What a tool call would do, whichever harness makes it.

local shell = require("stock.guard.shell")

local actions = {}

local LONGEST_SCRIPT, DEEPEST_SCRIPT = 128 * 1024, 8

---@type table<string, "script"|"paths"|nil>
local SUBJECTS = {
    bash = "script",
    shell = "script",
    run_shell_command = "script",
    read = "paths",
    read_file = "paths",
    grep = "paths",
    write = "paths",
    write_file = "paths",
    edit = "paths",
    multiedit = "paths",
    replace = "paths",
    apply_patch = "paths",
    external_directory = "paths",
}

---Words that come before the real program, each with its options that take a value.
---@type table<string, string?>
local PREFIXES = {
    sudo = "ug",
    doas = "u",
    env = "uC",
    command = "v",
    exec = "",
    nice = "n",
    nohup = "",
    time = "",
    timeout = "ks",
    xargs = "InP",
    ["if"] = "",
    ["then"] = "",
    ["else"] = "",
    ["do"] = "",
    ["{"] = "",
    ["!"] = "",
}
local AS_ROOT = { sudo = true, doas = true, su = true, pkexec = true }

---@param words string[]
---@return stock.Action
local function action_of(words)
    local action, valued, is_value = { arguments = {} }, "", false
    for _, word in ipairs(words) do
        if action.program or is_value then
            is_value = false
            action.arguments[#action.arguments + 1] = word
        elseif word:find("^%-") or word:find("^%d") or word:find("^[%w_]+=") then
            is_value = #word == 2 and valued:find(word:sub(2), 1, true) ~= nil
        else
            local name = word:match("^.*/(.*)") or word
            action.as_root = action.as_root or AS_ROOT[name]
            valued = PREFIXES[name] or ""
            action.program = not PREFIXES[name] and name or nil
        end
    end
    return action
end

---The script in `sh -c SCRIPT` or `eval SCRIPT`.
---@param action stock.Action
---@return string?
local function inner_script(action)
    if action.program == "eval" then
        return table.concat(action.arguments, " ")
    end
    for index, argument in ipairs(action.arguments) do
        if argument:find("^%-%a*c$") and (action.program or ""):find("^%a?%a?sh$") then
            return action.arguments[index + 1]
        end
    end
end

---@param script string
---@param all stock.Action[]
---@param depth integer
local function add_script(script, all, depth)
    assert(#script <= LONGEST_SCRIPT and depth <= DEEPEST_SCRIPT)
    local by_command = {}
    for _, command in ipairs(shell.commands(script)) do
        local action = action_of(command.words)
        action.source = by_command[command.source]
        by_command[command], all[#all + 1] = action, action
        local inner = inner_script(action)
        if inner then
            add_script(inner, all, depth + 1)
        end
    end
end

---Raises for a script that is past the limits.
---@param tool string
---@param subject string
---@return stock.Action[]
function actions.of(tool, subject)
    local all, kind = {}, SUBJECTS[tool:lower()]
    if kind == "script" then
        add_script(subject, all, 1)
    elseif kind == "paths" then
        for path in subject:gmatch("[^\n]+") do
            all[#all + 1] = { arguments = { path } }
        end
    end
    return all
end

return actions
