std = "lua54"
read_globals = { "tabmesh" }
-- stylua wraps the code.
max_line_length = false
-- Declarations, which the type checker reads.
exclude_files = { "**/lua/meta" }
