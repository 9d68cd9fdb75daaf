-- Approval rules for a few calls that are hard to take back. They only ever tighten.

local actions = require("stock.guard.actions")
local risks = require("stock.guard.risks")

local guard = {}

---@param risk stock.Risk
---@param call stock.Action[]
local function is_taken(risk, call)
    for _, action in ipairs(call) do
        if risk.test(action) then
            return true
        end
    end
    return false
end

---@param options { skip?: string[] } The names of risks to let pass
function guard.setup(options)
    local watched = {}
    for _, risk in ipairs(risks) do
        watched[risk.name] = true
    end
    for _, name in ipairs(options.skip or {}) do
        if watched[name] == nil then
            tabmesh.warn(("the guard has no rule %q to skip"):format(name))
        end
        watched[name] = false
    end

    tabmesh.rule.register(function(request)
        local ok, call = pcall(actions.of, request.tool, request.subject)
        if not ok then
            return "ask", "it is too long or too deeply nested to check"
        end
        -- Whoever allows `Bash(sudo apt *)` has thought about sudo. `Bash(git *)` says nothing of
        -- a forced push.
        local meant = actions.of(request.tool, (request.allowed_by or ""):match("%((.*)%)") or "")
        for _, risk in ipairs(risks) do
            if watched[risk.name] and is_taken(risk, call) and not is_taken(risk, meant) then
                return risk.verdict, risk.reason
            end
        end
    end)
end

return guard
