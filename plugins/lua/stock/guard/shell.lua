-- Reads a shell script well enough to say which programs it runs, and with which words.
-- Nothing is expanded, so `$HOME` stays `$HOME`.

---@class stock.ShellCommand
---@field words string[] Without their quotes. A redirection's file is one of them.
---@field source? stock.ShellCommand The command whose output it is given, by `|` or `$(...)`.

local shell = {}

local MOST_TOKENS = 10000
local CLOSER = { ["$("] = ")", ["("] = ")", ["`"] = "`" }

---Raises for a script of very many words.
---@param script string
---@return stock.ShellCommand[]
function shell.commands(script)
    local all, at, tokens = {}, 1, 0

    ---Takes what `pattern` matches at the cursor, and returns its capture.
    ---@param pattern string
    ---@return string?
    local function take(pattern)
        local _, last, text = script:find(pattern, at)
        at = last and last + 1 or at
        return text
    end

    ---A here-document is text, and none of its lines is a command.
    ---@param marker string
    local function skip_document(marker)
        repeat
            local line = take("^([^\n]*)\n?")
        until at > #script or line and line:match("^\t*([^\r]*)") == marker
    end

    ---Reads up to `closer`, and returns the last command.
    ---@param closer? string
    ---@return stock.ShellCommand?
    local function read(closer)
        local command, last = { words = {} }, nil
        local word, quoted, marker = nil, false, nil

        local function extend(text)
            word = (word or "") .. text
        end
        local function end_word()
            command.words[#command.words + 1], word = word, nil
        end
        local function end_command(is_piped)
            end_word()
            if #command.words > 0 then
                all[#all + 1], last = command, command
                command = { words = {}, source = is_piped and last or nil }
            end
        end

        while at <= #script do
            tokens = tokens + 1
            assert(tokens <= MOST_TOKENS)
            local plain = take(quoted and '^([^"\\`$]+)' or "^([^%s'\"\\`$;&|()<>#]+)")
            local sign = not plain and take("^(%$%()") or not plain and take("^(.)")
            if plain then
                extend(plain)
            elseif sign == closer and not quoted then
                break
            elseif CLOSER[sign] then
                command.source = read(CLOSER[sign]) or command.source
                extend("$()")
            elseif sign == "\\" then
                local escaped = take("^(.?)")
                if escaped ~= "\n" then
                    extend(escaped)
                end
            elseif sign == '"' then
                quoted = not quoted
                extend("")
            elseif sign == "'" then
                extend(take("^([^']*)'?"))
            elseif sign == "$" or sign == "#" and word then
                extend(sign)
            elseif sign == "#" then
                take("^[^\n]*")
            elseif sign == "<" or sign == ">" then
                end_word()
                take("^&") -- As in `2>&1`.
                marker = take("^<%-?[ \t]*['\"\\]?([%a_][%w_]*)['\"]?") or marker
                take("^<*")
            elseif sign == "|" then
                end_command(not take("^(|)"))
            elseif sign == ";" or sign == "&" or sign == ")" or sign == "\n" then
                end_command(false)
                if sign == "\n" and marker then
                    skip_document(marker)
                    marker = nil
                end
            else
                end_word()
            end
        end
        end_command(false)
        return last
    end

    read()
    return all
end

return shell
