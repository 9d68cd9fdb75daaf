-- The whole mesh on one page.

local layout = require("stock.dashboard.layout")
local refresh = require("stock.refresh")
local sections = require("stock.dashboard.sections")

local dashboard = {}

-- From this width on, there are two columns.
local WIDE = 100

---@param context tabmesh.ViewContext
---@param page table<string, stock.Section>
---@return tabmesh.Plan
local function render(context, page)
    local plan, width, height = {}, context.width, context.height
    local left, right = { page.needs, page.agents }, { page.tasks, page.claims, page.peers }
    if width < WIDE then
        layout.column(plan, table.move(right, 1, #right, #left + 1, left), 0, width, height)
    else
        local middle = math.floor(width * 0.55)
        layout.column(plan, left, 0, middle, height)
        layout.column(plan, right, middle, width - middle, height)
    end
    return plan
end

---@param options { key?: string }
function dashboard.setup(options)
    tabmesh.view.register({
        name = "dashboard",
        title = "Dashboard",
        prepare = function()
            refresh.after_next_event()
            return sections.fetch()
        end,
        render = render,
    })
    tabmesh.key.bind(options.key or "W", "dashboard")
end

return dashboard
