-- The home's init.lua in plugins.rs.

local MARKUP = "<img src=x onerror=alert(1) id=made>"
local count, status = 0, ""

local function command(name, run)
  tabmesh.command.register({ name = name, description = "Does " .. name, run = run })
end

command("echo", function(argument, context)
  return argument .. " for " .. (context.agent or "nobody")
end)
command("bump", function()
  count = count + 1
  tabmesh.redraw()
end)
command("state", function(argument)
  status = argument
  tabmesh.redraw()
end)
command("refuse", function()
  return nil, "not today"
end)
command("pick", function()
  local choices = { "Staging", "Production" }
  return (tabmesh.dialog.choose({ title = "Deploy where?", text = MARKUP, choices = choices }))
end)
command("name", function()
  return (tabmesh.dialog.input("Name the release"))
end)
command("paint", function(argument)
  local paper = { name = "paper", dark = false, colours = { background = "#fdf6e3", text = "#073642" } }
  tabmesh.theme.set(argument == "paper" and paper or nil)
end)

for key, line in pairs({ B = "bump", ["ctrl-y"] = "bump", f2 = "counter", ["?"] = "bump" }) do
  tabmesh.key.bind(key, line)
end

local function counter(context)
  local rows = { { "Add one", MARKUP, command = "bump" }, { "Inert", "" }, { "Cut off", "" } }
  return {
    { kind = "box", title = "Count", height = 7 },
    { x = 2, y = 1, height = 1, text = ("%d for %s"):format(count, context.agent or "nobody") },
    { kind = "gauge", x = 2, y = 2, width = context.width - 4, ratio = 0.25, label = "Done", tone = "good" },
    { kind = "table", x = 2, y = 3, width = context.width - 4, height = 3, header = { "Do", "Note" }, rows = rows },
    { y = context.height - 1, text = ("-"):rep(context.width - 3) .. "end" },
  }
end
tabmesh.view.register({ name = "counter", title = "Counter", render = counter })
tabmesh.view.register({ name = "tally", title = "Tally", slot = "panel", render = counter })
tabmesh.view.register({
  name = "mood",
  slot = "status",
  render = function()
    return status
  end,
})
tabmesh.view.register({
  name = "broken",
  render = function()
    error("out of ink")
  end,
})
