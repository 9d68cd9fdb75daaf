-- A tool by which any agent can put a question to another model.
--
--     [plugin.second-opinion]
--     model = "ollama/qwen3"      # or, to try it with no model: mock = "/path/to/replies.jsonl"

local settings = tabmesh.settings() or {}
local options = settings.plugin and settings.plugin[tabmesh.plugin.name] or {}

tabmesh.tool.register({
    name = "second_opinion",
    description = "Ask another model, which sees nothing but your question.",
    parameters = {
        type = "object",
        properties = { question = { type = "string" } },
        required = { "question" },
    },
    run = function(arguments)
        if type(arguments.question) ~= "string" then
            return nil, "`question` must be a string"
        end
        return tabmesh.agent.call({
            system = "You are a sceptical colleague. Answer in a few sentences.",
            prompt = arguments.question,
            model = options.model,
            mock = options.mock,
        })
    end,
})
