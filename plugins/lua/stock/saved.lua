-- A value that outlasts restarts: the last entry of a stream.

local saved = {}

---Waits. Raises if the stream cannot be read, so that a failure never passes for an empty value.
---@param stream string
---@return any value `nil` if there has been none
function saved.get(stream)
    local entries = assert(tabmesh.stream.read(stream, { last = 1 }))
    return entries[1] and entries[1].value
end

---Waits until the value is on disk, and has the views rendered again.
---@param stream string
---@param value any
function saved.set(stream, value)
    assert(tabmesh.stream.append(stream, value))
    tabmesh.redraw()
end

return saved
