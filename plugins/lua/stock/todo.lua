-- A todo list for each agent: a tool by which it keeps the list, and a panel that shows it.

local saved = require("stock.saved")

local todo = {}

local MOST_ITEMS, LONGEST_ITEM = 50, 200

---@class stock.TodoItem
---@field text string
---@field state "open"|"doing"|"done"

local STATE_OF_MARK = { [""] = "open", [" "] = "open", [">"] = "doing", x = "done", X = "done" }
local LOOKS = {
    open = { mark = "[ ]", tone = "plain" },
    doing = { mark = "[>]", tone = "accent" },
    done = { mark = "[x]", tone = "faint" },
}

---@param context tabmesh.Context|tabmesh.ViewContext
local function stream_of(context)
    return "todo-" .. context.agent_id
end

---@param line string
---@return stock.TodoItem
local function parse(line)
    local text = tabmesh.text.safe(line):gsub("%s+", " "):gsub("^ ?[-*] ", "")
    local mark, rest = text:match("^ ?%[([ >xX]?)%](.*)")
    text = (rest or text):match("^ ?(.-) ?$")
    return { text = text, state = STATE_OF_MARK[mark or ""] }
end

---@param items stock.TodoItem[]
---@return string label
---@return number ratio
local function progress(items)
    local done = 0
    for _, item in ipairs(items) do
        done = done + (item.state == "done" and 1 or 0)
    end
    return ("%d of %d done"):format(done, #items), done / math.max(#items, 1)
end

---@param context tabmesh.Context
local function list(context)
    local lines = {}
    for index, item in ipairs(saved.get(stream_of(context)) or {}) do
        lines[index] = LOOKS[item.state].mark .. " " .. item.text
    end
    return #lines > 0 and table.concat(lines, "\n") or "The list is empty."
end

---@param lines any
---@param context tabmesh.Context
local function replace(lines, context)
    if type(lines) ~= "table" or #lines > MOST_ITEMS or #lines == 0 and next(lines) then
        return nil, ("`items` must be a list of at most %d strings"):format(MOST_ITEMS)
    end
    local items = tabmesh.json.list()
    for index, line in ipairs(lines) do
        if type(line) ~= "string" or (utf8.len(line) or #line) > LONGEST_ITEM then
            local rule = "item %d must be a string of at most %d characters"
            return nil, rule:format(index, LONGEST_ITEM)
        end
        items[index] = parse(line)
    end
    saved.set(stream_of(context), items)
    return (progress(items))
end

---@param context tabmesh.ViewContext
---@param items stock.TodoItem[]
---@return tabmesh.Plan
local function render(context, items)
    if #items == 0 then
        return { text = "Nothing yet. The agent keeps this list.", tone = "faint", wrap = true }
    end
    local label, ratio = progress(items)
    local plan = { { kind = "gauge", ratio = ratio, label = label, tone = "good" } }

    -- Where the list is too long, what is done makes room from the top.
    local lines, excess = {}, #items - (context.height - 1)
    for _, item in ipairs(items) do
        if excess > 0 and item.state == "done" then
            excess = excess - 1
        else
            local look = LOOKS[item.state]
            lines[#lines + 1] = { text = look.mark .. " " .. item.text, tone = look.tone }
        end
    end
    if context.height > 1 then
        plan[2] = { y = 1, lines = lines, wrap = true }
    end
    return plan
end

function todo.setup()
    tabmesh.tool.register({
        name = "todo",
        description = "Replace your todo list, or read it. Start an item with [x] if done, [>] if current.",
        parameters = {
            type = "object",
            properties = { items = { type = "array", items = { type = "string" } } },
        },
        run = function(arguments, context)
            if not context.agent_id then
                return nil, "only an agent has a todo list"
            elseif arguments.items == nil then
                return list(context)
            end
            return replace(arguments.items, context)
        end,
    })

    tabmesh.view.register({
        name = "todo",
        title = "Todo",
        slot = "panel",
        prepare = function(context)
            return context.agent_id and saved.get(stream_of(context)) or {}
        end,
        render = render,
    })

    tabmesh.command.register({
        name = "todo",
        description = "Show this agent's todo list beside it",
        for_agent = true,
        run = function(_, context)
            local panel = { agent = context.agent, view = "todo", ratio = 30 }
            local _, why = tabmesh.request("open", panel)
            return nil, why
        end,
    })
end

return todo
