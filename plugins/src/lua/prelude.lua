-- Runs first in each plugin's state. It closes the ways in which the standard library could hurt the
-- host, and returns what the host needs to run handlers.

-- Replacing the library's functions is its job.
-- luacheck: globals coroutine io os
---@diagnostic disable: duplicate-set-field, missing-fields

local host = ...

local error, load, pcall, rawget, select, setmetatable, tostring, type, xpcall =
  error, load, pcall, rawget, select, setmetatable, tostring, type, xpcall
local close, create, resume, yield = coroutine.close, coroutine.create, coroutine.resume, coroutine.yield
local concat, getinfo, sub = table.concat, debug.getinfo, string.sub

-- A function of the host returns a flag and then its results, so that its errors are plain strings.
local function raising(ok, ...)
  if not ok then
    error((...), 2)
  end
  return ...
end

-- What a handler yields to have the host wait for it.
local WAIT = {}

local function waiting(ok, problem)
  if not ok then
    error(problem, 2)
  end
  return raising(yield(WAIT))
end

local function wrap(native, waits)
  local finish = waits and waiting or raising
  return function(...)
    return finish(native(...))
  end
end

-- Whatever catches errors passes on the one that ends a handler which has run too long.
local function caught(ok, ...)
  if not ok and host.is_spent() then
    error("out of time", 0)
  end
  return ok, ...
end

function _G.pcall(...)
  return caught(pcall(...))
end

function _G.xpcall(run, handle, ...)
  -- Lua counts no instructions in the handler of that error.
  return caught(xpcall(run, function(problem)
    return host.is_spent() and problem or handle(problem)
  end, ...))
end

-- A wait inside a plugin's own coroutine pauses the whole handler.
local function relay(thread, ok, ...)
  if ok and ... == WAIT then
    return relay(thread, resume(thread, yield(WAIT)))
  end
  return caught(ok, ...)
end

function coroutine.resume(thread, ...)
  return relay(thread, resume(thread, ...))
end

function coroutine.wrap(run)
  local thread = create(run)
  local function finish(ok, ...)
    if not ok then
      pcall(close, thread)
      error((...), 0)
    end
    return ...
  end
  return function(...)
    return finish(relay(thread, resume(thread, ...)))
  end
end

function coroutine.close(thread)
  return caught(close(thread))
end

function _G.setmetatable(object, metatable)
  if type(metatable) == "table" and rawget(metatable, "__gc") ~= nil then
    error("a plugin cannot set __gc, whose time nothing bounds; use __close", 2)
  end
  return setmetatable(object, metatable)
end

function _G.load(chunk, name, _, ...)
  return caught(load(chunk, name, "t", ...))
end

local function compile(found, code, file, ...)
  if not found then
    return nil, code
  end
  return load(code, "@" .. file, "t", ...)
end

function _G.loadfile(path, _, ...)
  local found, code, file = host.file(path)
  return compile(found, code, file, ...)
end

function _G.dofile(path)
  local run, problem = compile(host.file(path))
  if not run then
    error(problem, 2)
  end
  return run()
end

-- Lua's own `require` is C, across which a module could not wait.
local loaded, preload, loading = { _G = _G }, {}, {}
_G.package = { loaded = loaded, preload = preload }

function _G.require(name)
  if loaded[name] == nil then
    if loading[name] == coroutine.running() then
      error("module '" .. name .. "' requires itself", 2)
    end
    local run, problem = preload[name], nil
    if not run then
      run, problem = compile(host.module(name))
    end
    if not run then
      error(problem, 2)
    end
    loading[name] = coroutine.running()
    local _ <close> = setmetatable({}, { __close = function() loading[name] = nil end })
    local module = run(name)
    loaded[name] = module == nil and (loaded[name] or true) or module
  end
  return loaded[name]
end

local function log(...)
  local words = { ... }
  for index = 1, select("#", ...) do
    words[index] = tostring(words[index])
  end
  host.log(concat(words, "\t"))
end

local function refuse(message)
  return function()
    error(message, 2)
  end
end

_G.print = log
_G.debug = { traceback = debug.traceback }
os.exit = refuse("a plugin cannot end the host; return, or raise an error")
os.execute = refuse("os.execute would stop every plugin while it runs; use tabmesh.process.run")
io.popen = refuse("io.popen would stop every plugin while it runs; use tabmesh.process.run")
os.setlocale = refuse("the locale is shared by every plugin, and cannot be set")
io.stdin = io.input("/dev/null")
io.stdout = io.output(io.stderr)

_G.tabmesh = { log = log }
for _, name in ipairs({ "coroutine", "debug", "io", "math", "os", "package", "string", "table", "tabmesh", "utf8" }) do
  loaded[name] = _G[name]
end

-- The innermost line of a file on a coroutine's stack, which stays there after an error.
local function locate(thread)
  for level = 0, 200 do
    local frame = getinfo(thread, level, "Sl")
    if frame and sub(frame.source, 1, 1) == "@" then
      return sub(frame.source, 2) .. ":" .. frame.currentline
    end
  end
end

return { wait = WAIT, wrap = wrap, resume = resume, close = close, locate = locate, list = {} }
