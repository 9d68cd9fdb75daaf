-- Plan mode, in which the native agent may look and talk, but change nothing.
--
-- Only the command ends it. The model has no tool that runs a command, and no shell meanwhile.

local refresh = require("stock.refresh")
local saved = require("stock.saved")

local plan = {}

local DENIAL = "plan mode is on, so nothing may be changed or run. Read what you need, then present "
    .. "your plan and end your turn. Only your user can end plan mode."

local function always()
    return true
end

---Whether a call changes nothing, by its tool. A tool that is not listed is denied.
---@type table<string, (fun(input: table): boolean)?>
local HARMLESS = {
    read = always,
    grep = always,
    ls = always,
    todo = always,
    agents = always,
    inbox = always,
    show = always,
    mesh_read = always,
    send = always,
    ask = always,
    reply = always,
    task = function(input)
        return input.action == "list" or input.action == "show"
    end,
    file = function(input)
        return input.text == nil
    end,
    note = function(input)
        return input.text == nil
    end,
    store = function(input)
        return input.value == nil
    end,
}

---The names of the agents in plan mode, by their ids.
---@type table<string, string>
local planning

local function load()
    local names = planning or saved.get("plan") or {}
    -- Another handler may have loaded it while this one waited.
    planning = planning or names
    return planning
end

---@param request tabmesh.RuleRequest
local function judge(request)
    if request.harness == "native" and load()[request.agent_id] then
        local is_harmless = HARMLESS[request.tool]
        local input = type(request.input) == "table" and request.input or {}
        if not (is_harmless and is_harmless(input)) then
            return "deny", DENIAL
        end
    end
end

---@param argument string
---@param context tabmesh.Context
local function toggle(argument, context)
    if context.harness ~= "native" then
        return nil, ("plan mode is for the native agent, and %s is not one"):format(context.agent)
    end
    local id, was_on = context.agent_id or "", load()[context.agent_id] ~= nil
    local wishes = { on = true, off = false, [""] = not was_on }
    local is_on = wishes[argument:lower():match("^%s*(.*%S)") or ""]
    if is_on == nil then
        return nil, "`plan` takes `on`, `off`, or nothing to switch"
    end

    local before = planning[id]
    planning[id] = is_on and context.agent or nil
    local ok, why = pcall(saved.set, "plan", planning)
    if not ok then
        planning[id] = before
        return nil, why
    end

    local news = is_on and "Plan mode is on: nothing is changed or run until it is switched off."
        or "Plan mode is off."
    if is_on ~= was_on then
        tabmesh.request("send", { to = context.agent, text = news, fyi = true })
    end
    return news
end

---The agents in plan mode that are running.
---@return string[]
local function planners()
    local names, is_planning = {}, {}
    for _, name in pairs(load()) do
        is_planning[name] = true
    end
    if next(is_planning) then
        refresh.after_next_event()
        for _, agent in ipairs(tabmesh.request("agents") or {}) do
            -- A name gains its project in front once there are several.
            local is_listed = is_planning[agent.name] or is_planning[agent.name:match("[^/]*$")]
            if is_listed and agent.state ~= "stopped" then
                names[#names + 1] = agent.name
            end
        end
    end
    return names
end

function plan.setup()
    tabmesh.rule.register(judge)
    tabmesh.command.register({
        name = "plan",
        description = "Switch plan mode, in which this agent changes nothing",
        for_agent = true,
        run = toggle,
    })
    tabmesh.view.register({
        name = "planning",
        slot = "status",
        prepare = planners,
        render = function(_, names)
            if #names > 0 then
                return { text = "plan: " .. table.concat(names, ", "), tone = "accent" }
            end
        end,
    })
end

return plan
