-- The `notify` setting: a shell command for whatever needs a person.

local notifications = {}

local PATIENCE = 30
-- A permission request shows both as an approval and as a blocked agent, within so many seconds.
local SAME_NEED = 5
local LONGEST_TEXT = 500

---The agents that have been named since they last stalled.
---@type table<string, boolean?>
local stalled = {}

---When each agent or message was last the subject of a notification.
---@type table<string, number?>
local told = {}

---@param id string
---@return table? message
local function unread(id)
    -- The receipts of old mail may be on their way too.
    local deadline = tabmesh.clock.monotonic() + PATIENCE
    while assert(tabmesh.request("status")).behind > 0 and tabmesh.clock.monotonic() < deadline do
        tabmesh.timer.sleep(0.1)
    end
    for _, message in ipairs(assert(tabmesh.request("conversation", { with = "operator" }))) do
        if message.id == id and message.delivery ~= "received" then
            return message
        end
    end
end

---For each type of event: what it is about and what to say, if it needs this node's person.
---@type table<tabmesh.EventType, fun(event: tabmesh.Event): string?, string?>
local NEEDS = {
    approval_opened = function(event)
        local it = event.approval
        return it.agent,
            ("%s needs approval %s: %s "):format(it.agent, it.id, it.tool) .. it.subject
    end,

    agent = function(event)
        local was_stalled = stalled[event.name]
        stalled[event.name] = event.needs_you and event.stalled ~= nil or nil
        -- One notice tells of a budget, however many agents it holds.
        local is_budget = event.suspended and event.suspended.reason == event.stalled
        if stalled[event.name] and not was_stalled and not is_budget then
            local text = "%s on %s is waiting for you: %s"
            return event.name, text:format(event.name, event.node, event.stalled)
        end
    end,

    message = function(event)
        local message = event.to == "operator" and event.kind ~= "fyi" and unread(event.id)
        if message then
            return event.id,
                ("%s (%s %s): "):format(message.from, event.kind, event.id) .. message.body
        end
    end,
}

---Notes that a notification is due about something, and says whether one just was.
---@param about string
local function is_repeat(about)
    local now = tabmesh.clock.monotonic()
    for subject, at in pairs(told) do
        told[subject] = now - at < SAME_NEED and at or nil
    end
    local was_told = told[about] ~= nil
    told[about] = now
    return was_told
end

---The text is `$1`, and standard input too. It is never a part of the script.
---@param command string
---@param text string
local function run(command, text)
    if #text > LONGEST_TEXT then
        text = text:sub(1, utf8.offset(text, 0, LONGEST_TEXT + 1) - 1)
    end
    text = tabmesh.text.safe(text)
    local result, why = tabmesh.process.run(
        { "/bin/sh", "-c", command, "notify", text },
        { stdin = text .. "\n", timeout = PATIENCE, inherit = "node", linger = true }
    )
    if not (result and result.ok) then
        tabmesh.log("the notify command failed:", why or result and result.status)
    end
end

function notifications.setup()
    local command = assert(tabmesh.settings()).notify
    if not command then
        return
    end

    ---@param event tabmesh.Event
    local function handle(event)
        local about, text = NEEDS[event.type](event)
        if about and text and (not is_repeat(about) or event.type == "approval_opened") then
            run(command, text)
        end
    end

    -- A slow command would hold up this plugin's other hooks, so events queue for one worker.
    local queue = {}
    local function work()
        while queue[1] do
            local ok, why = pcall(handle, queue[1])
            if not ok then
                tabmesh.log("a notification was lost:", why)
            end
            table.remove(queue, 1)
        end
    end

    ---Most events are about agents' own mail, and start no worker.
    ---@param event tabmesh.Event
    local function enqueue(event)
        if queue[1] then
            queue[#queue + 1] = event
        elseif
            event.approval
            or event.to == "operator"
            or event.needs_you
            or stalled[event.name]
        then
            queue[1] = event
            tabmesh.spawn(work)
        end
    end

    for kind in pairs(NEEDS) do
        tabmesh.on(kind, enqueue)
    end
end

return notifications
