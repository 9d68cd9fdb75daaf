-- Notes each task that is done in a stream, and posts the list to #commons on a schedule.
--
--     [plugin.digest]
--     schedule = "0 17 * * MON-FRI"

local settings = tabmesh.settings() or {}
local options = settings.plugin and settings.plugin[tabmesh.plugin.name] or {}

tabmesh.on("changed", function(event)
    local task = event.subject == "task" and tabmesh.request("task_show", { id = event.name })
    if task and task.state == "done" then
        assert(tabmesh.stream.append("done", { id = task.id, title = task.title }))
    end
end)

tabmesh.timer.cron(options.schedule or "0 17 * * MON-FRI", function()
    -- A second stream remembers how far the first has been posted.
    local posted = assert(tabmesh.stream.read("posted", { last = 1 }))[1]
    local entries = assert(tabmesh.stream.read("done", { after = posted and posted.value }))
    if #entries == 0 then
        return
    end

    local lines, is_listed = { "Done since the last digest:" }, {}
    for _, entry in ipairs(entries) do
        if not is_listed[entry.value.id] then
            is_listed[entry.value.id] = true
            lines[#lines + 1] = "- " .. entry.value.title
        end
    end
    assert(tabmesh.request("send", { to = "#commons", text = table.concat(lines, "\n") }))
    assert(tabmesh.stream.append("posted", entries[#entries].cursor))
end)
