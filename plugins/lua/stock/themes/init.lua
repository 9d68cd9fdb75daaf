-- `:theme NAME` colours the terminal UI and the browser. `:theme` asks which, and `:theme off` goes
-- back to their own colours.

local palettes = require("stock.themes.palettes")
local saved = require("stock.saved")

local themes = {}

local OFF = "off"

---@return string[]
local function choices()
    local names = {}
    for name in pairs(palettes) do
        names[#names + 1] = name
    end
    table.sort(names)
    names[#names + 1] = OFF
    return names
end

---@param name string?
local function apply(name)
    local palette = palettes[name]
    tabmesh.theme.set(palette and { name = name, dark = palette.dark, colours = palette.colours })
end

---@param argument string
local function choose(argument)
    local name = argument:lower():match("^%s*(.*%S)")
        or tabmesh.dialog.choose({ title = "Theme", choices = choices(), timeout = 300 })
    if not name then
        return
    elseif name ~= OFF and not palettes[name] then
        local known = table.concat(choices(), ", ")
        return nil, ("no theme is named %q; choose one of: %s"):format(name, known)
    end
    saved.set("theme", name)
    apply(name)
    return ("The theme is %s."):format(name)
end

function themes.setup()
    tabmesh.command.register({ name = "theme", description = "Choose the colours", run = choose })
    apply(saved.get("theme"))
end

return themes
