-- Fits sections into a column, as boxes one above the other.

local layout = {}

local BORDERS = 2
-- No cell but a row's last is cut shorter than this.
local NARROWEST_CELL = 12

---@param section stock.Section
local function wanted_height(section)
    return BORDERS + (section.gauge and 1 or 0) + math.max(#section.rows, 1)
end

---Each section in turn gets a border and a row. The rest is dealt out a row at a time.
---@param sections stock.Section[]
---@param room integer
---@return integer[] heights For the first sections, if not all of them fit
local function share(sections, room)
    local heights = {}
    for index = 1, math.min(#sections, math.floor(room / (BORDERS + 1))) do
        heights[index], room = BORDERS + 1, room - (BORDERS + 1)
    end
    repeat
        local before = room
        for index, height in ipairs(heights) do
            if room > 0 and height < wanted_height(sections[index]) then
                heights[index], room = height + 1, room - 1
            end
        end
    until room == before
    return heights
end

---A column is as wide as its widest cell, so one long name must not push the others out of sight.
---@param row stock.Row
---@param width integer
---@return tabmesh.Row
local function fit(row, width)
    local fitted = { command = row.command }
    for index, cell in ipairs(row) do
        local most = index == #row and width or math.max(math.floor(width / 3), NARROWEST_CELL)
        local line = cell.text:sub(1, utf8.offset(cell.text, 2 * width) or -1):gsub("%s+", " ")
        fitted[index] = { text = tabmesh.text.truncate(line, most), tone = cell.tone }
    end
    return fitted
end

---@param section stock.Section
---@param width integer
---@param height integer
---@return tabmesh.Row[]
local function rows_of(section, width, height)
    local rows = {}
    for index = 1, math.min(#section.rows, height) do
        rows[index] = fit(section.rows[index], width)
    end
    if #section.rows > height and height > 1 then
        local more = ("+%d more"):format(#section.rows - height + 1)
        rows[height] = { { text = more, tone = "faint" }, command = section.command }
    end
    return rows
end

---Adds the sections to `plan`.
---@param plan tabmesh.Item[]
---@param sections stock.Section[]
---@param x integer
---@param width integer
---@param height integer
function layout.column(plan, sections, x, width, height)
    local margin, top = 2, 0
    local inner = width - 2 * margin
    for index, outer in ipairs(inner > 0 and share(sections, height) or {}) do
        local section, y, bottom = sections[index], top + 1, top + outer - 1

        ---@param item tabmesh.Item
        ---@param rows integer
        local function place(item, rows)
            item.x, item.y, item.width, item.height = x + margin, y, inner, rows
            plan[#plan + 1], y = item, y + rows
        end

        local title = section.title .. (#section.rows > 0 and (" (%d)"):format(#section.rows) or "")
        plan[#plan + 1] =
            { kind = "box", title = title, x = x, y = top, width = width, height = outer }
        if section.gauge then
            place(section.gauge, 1)
        end
        if y < bottom and #section.rows > 0 then
            place({ kind = "table", rows = rows_of(section, inner, bottom - y) }, bottom - y)
        elseif y < bottom then
            place({ text = section.if_empty, tone = "faint", wrap = true }, 1)
        end
        top = top + outer
    end
end

return layout
