-- A notice board that the whole mesh shares, kept in the store: a page, two commands and a key.

local PREFIX = "board/"

tabmesh.view.register({
    name = "board",
    title = "Board",
    -- Only `prepare` may wait for the node.
    prepare = function()
        return assert(tabmesh.request("store_list", { prefix = PREFIX }))
    end,
    render = function(context, keys)
        if #keys == 0 then
            return { text = "Nothing is pinned. Try :pin TEXT", tone = "faint", wrap = true }
        end
        local rows = {}
        for index, key in ipairs(keys) do
            local text = key:sub(#PREFIX + 1)
            rows[index] = { text, command = "unpin " .. text }
        end
        return {
            { kind = "box", title = "Choose a notice to take it down" },
            { kind = "table", rows = rows, x = 2, y = 1, height = math.max(context.height - 2, 0) },
        }
    end,
})

---@param text string
---@param delete boolean
local function set(text, delete)
    if text == "" then
        return nil, "give the notice's text"
    end
    local _, why =
        tabmesh.request("store_set", { key = PREFIX .. text, value = true, delete = delete })
    return nil, why
end

tabmesh.command.register({
    name = "pin",
    description = "Put a notice on the board",
    run = function(text)
        return set(text, false)
    end,
})

tabmesh.command.register({
    name = "unpin",
    description = "Take a notice down",
    run = function(text)
        return set(text, true)
    end,
})

tabmesh.key.bind("B", "board")

-- Notices also come from other machines.
tabmesh.on("changed", function(event)
    if event.subject == "store" then
        tabmesh.redraw()
    end
end)
