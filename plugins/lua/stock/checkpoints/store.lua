-- Checkpoints on disk. Each is a folder `NUMBER-AGENT` that holds `turn.json`, and the earlier
-- contents of files under their hashes.

---@class stock.Checkpoint
---@field folder string
---@field turn string
---@field cwd? string
---@field files stock.FileChange[] In the order of their first change
---@field ran_shell? boolean
---@field is_undone? boolean

local fs = tabmesh.fs

local store = {}

local PRIVATE = { mode = tonumber("600", 8) }

---For all agents together.
store.limits = { turns = 200, bytes = 256 * 2 ^ 20 }

local function root()
    local path = assert(tabmesh.plugin.data_folder()) .. "/checkpoints"
    assert(fs.stat(path) or fs.mkdir(path))
    return path
end

---@param folder string
local function size_of(folder)
    local bytes = 0
    for _, name in ipairs(fs.list(folder) or {}) do
        local stat = fs.stat(folder .. "/" .. name)
        bytes = bytes + (stat and stat.size or 0)
    end
    return bytes
end

---Removes the oldest checkpoints that are past the limits, other than `current`.
---@param current stock.Checkpoint
local function prune(current)
    local top = root()
    local names, turns, bytes = assert(fs.list(top)), 1, size_of(current.folder)
    for index = #names, 1, -1 do
        local folder = top .. "/" .. names[index]
        if folder ~= current.folder then
            turns, bytes = turns + 1, bytes + size_of(folder)
            if turns > store.limits.turns or bytes > store.limits.bytes then
                fs.remove(folder, { recursive = true })
            end
        end
    end
end

---Goes through an agent's checkpoints that have not been undone, the latest first.
---@param agent_id string
---@return fun(): stock.Checkpoint?
function store.history(agent_id)
    local top = root()
    local names = assert(fs.list(top))
    return function()
        while #names > 0 do
            local name = table.remove(names)
            local folder = top .. "/" .. name
            local text = name:match("^%d+%-(.*)") == agent_id and fs.read(folder .. "/turn.json")
            local checkpoint = text and tabmesh.json.decode(text)
            if checkpoint and not checkpoint.is_undone then
                checkpoint.folder = folder
                return checkpoint
            end
        end
    end
end

---The checkpoint of the turn that makes this call, which may be its first.
---@param request tabmesh.RuleRequest
---@return stock.Checkpoint
function store.open(request)
    local latest = store.history(request.agent_id)()
    if latest and latest.turn == request.turn then
        return latest
    end
    local number = 0
    for _, name in ipairs(assert(fs.list(root()))) do
        number = tonumber(name:match("^%d+") or "") or number
    end
    local folder = ("%s/%010d-%s"):format(root(), number + 1, request.agent_id)
    assert(fs.mkdir(folder))
    local checkpoint = { folder = folder, turn = request.turn, cwd = request.cwd, files = {} }
    prune(checkpoint)
    return checkpoint
end

---@param checkpoint stock.Checkpoint
function store.save(checkpoint)
    assert(fs.write(checkpoint.folder .. "/turn.json", tabmesh.json.encode(checkpoint), PRIVATE))
end

---Where the contents with this hash are kept.
---@param checkpoint stock.Checkpoint
---@param hash string
function store.copy_path(checkpoint, hash)
    return checkpoint.folder .. "/" .. hash
end

---@param checkpoint stock.Checkpoint
---@param hash string
---@param contents string
---@return boolean is_kept Not if this turn alone would pass the limit
function store.keep(checkpoint, hash, contents)
    if size_of(checkpoint.folder) + #contents > store.limits.bytes then
        return false
    end
    assert(fs.write(store.copy_path(checkpoint, hash), contents, PRIVATE))
    prune(checkpoint)
    return true
end

return store
