-- What the guard looks for. It catches accidents, and is no sandbox: a script can hide anything.

---One program that a call would run, or the files that it would open.
---@class stock.Action
---@field program? string Without its folder, and without the likes of `env` and `sudo` before it
---@field arguments string[]
---@field as_root? boolean
---@field source? stock.Action The action whose output it is given

---@class stock.Risk
---@field name string For the option `skip`
---@field verdict "ask"|"deny"
---@field reason string
---@field test fun(action: stock.Action): any

---@param words string
---@return table<string, boolean?>
local function set(words)
    local members = {}
    for word in words:gmatch("%S+") do
        members[word] = true
    end
    return members
end

---Whether any argument matches any of the patterns.
---@param action stock.Action
---@param ... string
local function has(action, ...)
    for _, argument in ipairs(action.arguments) do
        for _, pattern in ipairs({ ... }) do
            if argument:find(pattern) then
                return true
            end
        end
    end
    return false
end

local EVERYTHING = set("/ ~/ $HOME/ ${HOME}/")
EVERYTHING[((os.getenv("HOME") or "") .. "/"):gsub("/+", "/")] = true

---@param action stock.Action
local function wipes(action)
    if action.program == "rm" and has(action, "^%-%a*[rR]", "^%-%-recursive$") then
        for _, path in ipairs(action.arguments) do
            local folder = (path .. "/"):gsub("/[*.]/", "/"):gsub("/+", "/")
            if path ~= "" and EVERYTHING[folder] then
                return true
            end
        end
    end
end

---@param action stock.Action
local function pushes_by_force(action)
    return action.program == "git"
        and has(action, "^push$")
        and has(action, "^%-%a*f", "^%-%-force", "^%-%-mirror$", "^%+.")
end

local SHELLS, DOWNLOADERS = set("sh bash dash zsh ksh fish eval source ."), set("curl wget")

---@param action stock.Action
local function runs_a_download(action)
    local source = SHELLS[action.program] and action.source
    while source and not (DOWNLOADERS[source.program] or SHELLS[source.program]) do
        source = source.source
    end
    return source and DOWNLOADERS[source.program]
end

local SECRET = set(".ssh .aws .gnupg .kube .netrc .git-credentials .npmrc .pypirc .pgpass .env")
local TEMPLATES = set("dist example sample template")

---@param action stock.Action
local function opens_credentials(action)
    for _, path in ipairs(action.arguments) do
        for name in path:lower():gmatch("[^/=]+") do
            local is_env = name:find("^%.env%.") and not TEMPLATES[name:match("^.*%.(.*)")]
            -- A folder named `.env` is a Python environment.
            if is_env or SECRET[name] and not (name == ".env" and path:find(".env/", 1, true)) then
                return true
            end
        end
    end
end

---The strictest come first.
---@type stock.Risk[]
return {
    {
        name = "wipe",
        verdict = "deny",
        reason = "it would delete the whole home folder or file system",
        test = wipes,
    },
    {
        name = "force-push",
        verdict = "ask",
        reason = "a forced push can destroy commits",
        test = pushes_by_force,
    },
    {
        name = "download",
        verdict = "ask",
        reason = "it runs a script straight from the network",
        test = runs_a_download,
    },
    {
        name = "sudo",
        verdict = "ask",
        reason = "it runs as another user",
        test = function(action)
            return action.as_root
        end,
    },
    {
        name = "credentials",
        verdict = "ask",
        reason = "it names a file of credentials",
        test = opens_credentials,
    },
}
