-- Keeps a view current, at no cost while nobody looks at it.
--
-- A view is only rendered for a screen that shows it. So each rendering asks for one redraw, after
-- the next event. Once the view has been closed, that redraw renders nothing, and nothing asks again.

local refresh = {}

-- The events of this many seconds share one redraw.
local PAUSE = 0.2

---@type tabmesh.Handle?
local hook

local function redraw_once()
    tabmesh.timer.sleep(PAUSE)
    if hook then
        hook:cancel()
        hook = nil
    end
    tabmesh.redraw()
end

---Call it in `prepare`, before fetching anything, so that no change goes unseen.
function refresh.after_next_event()
    hook = hook or tabmesh.on("*", redraw_once)
end

return refresh
