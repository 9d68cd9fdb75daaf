-- Each colour for text has a contrast of at least 4.5 to 1 on all three of the grounds, which is
-- WCAG's level AA.

return {
    harbour = {
        dark = true,
        colours = {
            background = "#0e1823",
            surface = "#162433",
            selection = "#21374d",
            text = "#dbe6f0",
            faint = "#93a8bc",
            border = "#4d6882",
            accent = "#62bdf2",
            good = "#72d3a2",
            warning = "#efc46c",
            bad = "#ff8f8a",
        },
    },
    ember = {
        dark = true,
        colours = {
            background = "#1b1512",
            surface = "#28201b",
            selection = "#3e2f26",
            text = "#f0e3d5",
            faint = "#b5a190",
            border = "#78624f",
            accent = "#f5a25d",
            good = "#a9cc7c",
            warning = "#ecd36f",
            bad = "#ff8a94",
        },
    },
    heather = {
        dark = true,
        colours = {
            background = "#181521",
            surface = "#231f31",
            selection = "#362f4c",
            text = "#e6e1f3",
            faint = "#aaa2c3",
            border = "#69608a",
            accent = "#c3a3ff",
            good = "#85d5b0",
            warning = "#f1c77f",
            bad = "#ff8fa6",
        },
    },
    linen = {
        dark = false,
        colours = {
            background = "#faf6ee",
            surface = "#f0e9db",
            selection = "#e3d9c3",
            text = "#2b2721",
            faint = "#625a4c",
            border = "#988c75",
            accent = "#1c5a96",
            good = "#24662f",
            warning = "#7d5200",
            bad = "#a82a26",
        },
    },
}
