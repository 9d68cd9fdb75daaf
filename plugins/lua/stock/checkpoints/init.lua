-- `undo` puts back what the native agent wrote and edited in its last turn, and then in the one
-- before. Shell commands are not undone, since their changes cannot be told from a person's.

local files = require("stock.checkpoints.files")
local store = require("stock.checkpoints.store")

local checkpoints = {}

local NEWS = "A turn of yours has been undone. Read these files again before you rely on them.\n"
local SHELL = "Shell commands are not undone."
local VERBS = {
    restored = "Restored",
    removed = "Removed",
    left = "Left alone",
    failed = "Could not put back",
}

---@param request tabmesh.RuleRequest
local function record(request)
    local checkpoint = store.open(request)
    if request.tool ~= "bash" then
        files.record(checkpoint, request)
    elseif checkpoint.ran_shell then
        return
    else
        checkpoint.ran_shell = true
    end
    store.save(checkpoint)
end

---A rule sees each call before it runs. This one has no opinion while it can do its work.
---@param request tabmesh.RuleRequest
local function before_call(request)
    local may_change = files.OUTCOMES[request.tool] or request.tool == "bash"
    if may_change and request.harness == "native" and request.turn then
        local ok, why = pcall(record, request)
        if not ok then
            tabmesh.warn("edits will ask first, since no checkpoint can be kept: " .. tostring(why))
            return "ask", "this could not be undone"
        end
    end
end

---@param path string
---@param agent string?
---@return string? why Present if another has claimed the file
local function claim_on(path, agent)
    -- A path in no repository is refused, and can have no claim.
    for _, claim in ipairs(tabmesh.request("claims", { paths = { path } }) or {}) do
        if claim.holder ~= agent then
            return claim.holder .. " has claimed it"
        end
    end
end

---@param checkpoint stock.Checkpoint
---@param agent string?
---@return string[] report A line for each file that the turn changed
local function roll_back(checkpoint, agent)
    local report, top = {}, (tabmesh.fs.realpath(checkpoint.cwd or "") or "") .. "/"
    checkpoint.is_undone = true
    -- Backwards, so that a new folder is empty when its first file goes.
    for index = #checkpoint.files, 1, -1 do
        local change = checkpoint.files[index]
        local result, why = "failed", claim_on(change.path, agent)
        if not why then
            result, why = files.restore(checkpoint, change)
        end
        if result == "failed" then
            checkpoint.is_undone = false -- The next `undo` tries again.
        end
        if VERBS[result] then
            local is_inside = top ~= "/" and change.path:sub(1, #top) == top
            local name = is_inside and change.path:sub(#top + 1) or change.path
            table.insert(report, 1, VERBS[result] .. " " .. name .. (why and ": " .. why or ""))
        end
    end
    store.save(checkpoint)
    return report
end

---@param name string?
local function is_in_a_turn(name)
    for _, agent in ipairs(assert(tabmesh.request("agents"))) do
        if agent.name == name then
            return agent.state == "working" or agent.state == "blocked"
        end
    end
end

---@param argument string
---@param context tabmesh.Context
local function undo(argument, context)
    if context.harness ~= "native" then
        return nil, ("`undo` is for the native agent, and %s is not one"):format(context.agent)
    elseif argument:find("%S") then
        return nil, "`undo` takes no argument; repeat it to go further back"
    elseif is_in_a_turn(context.agent) then
        return nil, ("%s is working; let its turn end, or interrupt it"):format(context.agent)
    end

    for checkpoint in store.history(context.agent_id) do
        local report = table.concat(roll_back(checkpoint, context.agent), "\n")
        if report ~= "" then
            report = checkpoint.ran_shell and report .. "\n" .. SHELL or report
            tabmesh.request("send", { to = context.agent, text = NEWS .. report, fyi = true })
            return report
        elseif checkpoint.ran_shell then
            return "That turn edited no file. " .. SHELL
        end
    end
    return "There is nothing to undo."
end

---@param options { turns?: integer, megabytes?: number } How much to keep, for all agents together
function checkpoints.setup(options)
    local limits = store.limits
    limits.turns = math.max(options.turns or limits.turns, 1)
    limits.bytes = options.megabytes and options.megabytes * 2 ^ 20 or limits.bytes

    tabmesh.rule.register(before_call)
    tabmesh.command.register({
        name = "undo",
        description = "Put back the files that this agent edited in its last turn",
        for_agent = true,
        run = undo,
    })
end

return checkpoints
