-- What the dashboard says, from the node's replies.

---@class stock.Row
---@field [integer] { text: string, tone?: tabmesh.Tone }
---@field command string

---@class stock.Section
---@field title string
---@field rows stock.Row[]
---@field if_empty string
---@field command string Opens the view that has all the rows
---@field gauge? tabmesh.Item

local sections = {}

---@type table<string, tabmesh.Tone?>
local TONES = {
    idle = "good",
    working = "accent",
    blocked = "warning",
    unreachable = "bad",
    ready = "plain",
    claimed = "accent",
    failed = "bad",
    provisional = "warning",
    online = "good",
    offline = "bad",
}

---@param text string?
---@param tone tabmesh.Tone?
local function cell(text, tone)
    return { text = text or "", tone = tone }
end

---@param word string
local function state(word)
    return cell(word, TONES[word] or "faint")
end

---@param title string
---@param command string
---@param if_empty string
---@return stock.Section section
---@return fun(row: table) add A row leads where its section does, unless it has a `command`
local function section(title, command, if_empty)
    local rows = {}
    local function add(row)
        row.command = row.command or command
        rows[#rows + 1] = row
    end
    return { title = title, command = command, if_empty = if_empty, rows = rows }, add
end

---The rows of `list` by the rank of their state, and otherwise in their order.
---@param list table[]
---@param states string[] Any other state is left out
local function by_state(list, states)
    local sorted = {}
    for _, wanted in ipairs(states) do
        for _, item in ipairs(list) do
            sorted[#sorted + 1] = item.state == wanted and item or nil
        end
    end
    return sorted
end

local function needs(reply)
    local it, add = section("Needs you", "overview", "Nothing waits for you.")
    for _, approval in ipairs(reply.approvals) do
        local call = ("asks to use %s: "):format(approval.tool) .. approval.subject
        add({ cell(approval.agent, "warning"), cell(call) })
    end
    for _, agent in ipairs(reply.stalled) do
        add({ cell(agent.name, "bad"), cell(agent.stalled), command = "agent " .. agent.name })
    end
    for _, request in ipairs(reply.requests) do
        add({ cell(request.person, "warning"), cell("has written to your agents") })
    end
    for _, message in ipairs(reply.mail) do
        add({ cell(message.from, "strong"), cell(message.body), command = "inbox" })
    end
    return it
end

local function agents(reply)
    local it, add = section("Agents", "overview", "None yet.")
    local states = { "blocked", "working", "idle", "undeclared", "unreachable", "stopped" }
    for _, agent in ipairs(by_state(reply, states)) do
        local trouble = agent.error or agent.held
        add({
            cell(agent.name, "strong"),
            state(agent.state),
            cell(agent.node, "faint"),
            trouble and cell(trouble, "warning") or cell(agent.branch, "faint"),
            command = "agent " .. agent.name,
        })
    end
    return it
end

local function tasks(reply)
    local it, add = section("Tasks", "tasks", "None is open.")
    for _, task in ipairs(by_state(reply, { "failed", "claimed", "ready", "blocked" })) do
        local holder = task.holder and (" (%s)"):format(task.holder) or ""
        add({ state(task.state), cell(task.title .. holder) })
    end
    if #reply > 0 then
        local done = #reply - #it.rows
        local label = ("%d of %d done"):format(done, #reply)
        it.gauge = { kind = "gauge", ratio = done / #reply, label = label, tone = "good" }
    end
    return it
end

local function claims(reply)
    local it, add = section("Claims", "claims", "Nothing is claimed.")
    for _, claim in ipairs(reply) do
        -- A claim on a task shows as that task's holder.
        if not claim.task then
            local doubt = claim.status == "provisional" and " (provisional)" or ""
            add({ cell(claim.holder, "strong"), cell(claim.resource .. doubt, TONES[claim.status]) })
        end
    end
    return it
end

local function peers(reply)
    local it, add = section("Peers", "people", "This machine is alone.")
    for _, peer in ipairs(reply.peers) do
        local whose = peer.mine and "yours" or "another person's"
        local link = peer.online and "online" or "offline"
        add({ cell(peer.name, "strong"), state(link), cell(whose, "faint") })
    end
    return it
end

---Waits.
---@return table<string, stock.Section>
function sections.fetch()
    return {
        needs = needs(assert(tabmesh.request("needs"))),
        agents = agents(assert(tabmesh.request("agents"))),
        tasks = tasks(assert(tabmesh.request("task_list", { all = true }))),
        claims = claims(assert(tabmesh.request("claims"))),
        peers = peers(assert(tabmesh.request("status"))),
    }
end

return sections
