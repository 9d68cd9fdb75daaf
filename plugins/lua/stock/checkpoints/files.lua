-- One file through one turn: what it held before, and what the turn has left in it.
--
-- What a call leaves is worked out from its arguments. To look at the file afterwards would be to
-- take an edit that a person made meanwhile for the agent's.

local store = require("stock.checkpoints.store")

---A version is the hash of a file's contents, or `ABSENT`, or `UNREADABLE`.
---@class stock.FileChange
---@field path string With no links in it
---@field original string The version before the turn
---@field mode? integer
---@field new_folders string[] Missing above it before the turn, the innermost first
---@field before_call string The version before the latest call, which stays if that fails or is denied
---@field after_call string
---@field obstacle? string Why it cannot be put back

local fs, sha256 = tabmesh.fs, tabmesh.text.sha256

local files = {}

local ABSENT, UNREADABLE = "absent", "unreadable"

---@param path string
---@return string version
---@return string? contents
---@return integer? mode
local function look(path)
    local stat = fs.stat(path)
    if not stat then
        return ABSENT
    end
    local contents = stat.kind == "file" and fs.read(path) or nil
    return contents and sha256(contents) or UNREADABLE, contents, stat.mode
end

---Follows the links in a path whose end may not exist yet.
---@param path string
---@return string real
---@return string[] missing The path and the folders above it that do not exist, the innermost first
local function resolve(path)
    local real = fs.realpath(path)
    local parent, name = path:match("^(.*)/([^/]*)$")
    if real or not parent then
        return real or path, {}
    end
    local above, missing = resolve(parent == "" and "/" or parent)
    real = above:gsub("/$", "") .. "/" .. name
    table.insert(missing, 1, real)
    return real, missing
end

---What the native agent's tools leave in a file, if they succeed.
---@type table<string, fun(input: table, contents: string?): string?>
files.OUTCOMES = {
    write = function(input)
        return input.content
    end,
    edit = function(input, contents)
        local text, old, new = contents or "", input.old, input.new
        local is_verbatim = old:find("\n", 1, true) and text:find(old, 1, true)
        if text:find("\r\n", 1, true) and not is_verbatim then
            old, new = old:gsub("\r?\n", "\r\n"), new:gsub("\r?\n", "\r\n")
        end
        local first, last = text:find(old, 1, true)
        return first and text:sub(1, first - 1) .. new .. text:sub(last + 1)
    end,
}

---@param change stock.FileChange
---@param version string
local function is_the_agents(change, version)
    return version == change.after_call or version == change.before_call
end

---Notes a call of `write` or `edit` that is about to run.
---@param checkpoint stock.Checkpoint
---@param request tabmesh.RuleRequest
function files.record(checkpoint, request)
    local path, missing = resolve(request.subject)
    local version, contents, mode = look(path)

    local change
    for _, known in ipairs(checkpoint.files) do
        change = known.path == path and known or change
    end
    if not change then
        table.remove(missing, 1)
        change = { path = path, original = version, mode = mode, new_folders = missing }
        checkpoint.files[#checkpoint.files + 1] = change
        if version == UNREADABLE or contents and not store.keep(checkpoint, version, contents) then
            change.obstacle = "it was too large to keep, or could not be read"
        end
    elseif not is_the_agents(change, version) then
        change.obstacle = change.obstacle or "something else changed it during the turn"
    end

    -- Arguments of the wrong type fail here as they will in the tool.
    local ok, outcome = pcall(files.OUTCOMES[request.tool], request.input, contents)
    change.before_call = version
    change.after_call = ok and type(outcome) == "string" and sha256(outcome) or version
end

---Puts a file back, unless that would lose somebody else's change.
---@param checkpoint stock.Checkpoint
---@param change stock.FileChange
---@return "restored"|"removed"|"unchanged"|"left"|"failed" result
---@return string? why
function files.restore(checkpoint, change)
    local version, _, mode = look(change.path)
    local copy = store.copy_path(checkpoint, change.original)
    if version == change.original and version ~= UNREADABLE then
        return "unchanged"
    elseif
        change.obstacle
        or not is_the_agents(change, version)
        or mode ~= (change.mode or mode)
    then
        local hint = fs.stat(copy) and "; what it held before is in " .. copy or ""
        return "left", (change.obstacle or "it has changed since") .. hint
    elseif change.original == ABSENT then
        local ok, why = fs.remove(change.path)
        for _, folder in ipairs(change.new_folders) do
            fs.remove(folder) -- Only if it is empty.
        end
        return ok and "removed" or "failed", why
    end
    local contents, why = fs.read(copy)
    if contents then
        why = select(2, fs.write(change.path, contents, { mode = change.mode }))
    end
    return why and "failed" or "restored", why
end

return files
