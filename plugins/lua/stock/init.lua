-- The stock plugin. Each feature is a module with a `setup` function, and uses only the public API.
--
-- In config.toml, `[plugin.stock]` switches a feature off with `NAME = false`, or gives it a table
-- of options. The file `lua/stock/NAME.lua` in the node's home takes the place of a module.

local FEATURES = { "guard", "plan", "checkpoints", "notifications", "todo", "dashboard", "themes" }

local settings = tabmesh.settings() or {}
local chosen = settings.plugin and settings.plugin.stock or {}

---@param name string
---@param options any
local function start(name, options)
    if options ~= nil and options ~= true and type(options) ~= "table" then
        tabmesh.warn(("[plugin.stock] %s should be true, false or a table"):format(name))
    end
    local feature = require("stock." .. name)
    feature.setup(type(options) == "table" and options or {})
end

for _, name in ipairs(FEATURES) do
    if chosen[name] ~= false then
        -- One broken feature must not take the guard or plan mode with it.
        local ok, why = pcall(start, name, chosen[name])
        if not ok then
            tabmesh.warn(("%s did not start: %s"):format(name, why))
        end
    end
    chosen[name] = nil
end

for name in pairs(chosen) do
    local known = table.concat(FEATURES, ", ")
    tabmesh.warn(("[plugin.stock] has no feature %q. It has: %s"):format(name, known))
end
