use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tabmesh_protocol::reply::{Comment, Format, Role, Row, Span};
use unicode_width::UnicodeWidthStr;

use super::*;

fn doc(text: &str, format: Format) -> Doc {
    Doc::new(text.into(), format, "a.rs", str::to_owned)
}

fn text(row: &Row) -> String {
    row.spans.iter().map(|span| span.text.as_str()).collect()
}

fn sheet(doc: &Doc, width: usize) -> Sheet<'_> {
    doc.sheet(width, &[], [].into_iter())
}

fn role_of(spans: &[Span], text: &str) -> Option<Role> {
    spans.iter().find(|span| span.text.contains(text)).map(|span| span.role)
}

#[test]
fn any_window_of_any_text_fits_is_safe_and_is_part_of_the_whole() {
    let pieces = [
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        "\r",
        " ",
        "    ",
        "\t",
        "word",
        "a-very-long-word-indeed",
        "日本語",
        "👩‍💻",
        "e\u{301}",
        "\x1b[31m",
        "\x1b]0;x\x07",
        "\u{9b}",
        "\u{202e}",
        "&#27;",
        "&#10;",
        "# ",
        "> ",
        "- ",
        "1. ",
        "```\n",
        "*",
        "`",
        "[a](b)",
        "|a|b|\n|-|-|\n",
        "|",
        "---",
        "<p>",
        "+",
        "-",
        "\"",
        "\n--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n",
        "\n@@ -4294967295,9 +0,9 @@\n",
    ];
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..1_500 {
        let source = String::from_iter((0..30).filter_map(|_| pieces.choose(&mut rng).copied()));
        let formats = [Format::Markdown, Format::Code, Format::Diff, Format::Text, Format::Tail];
        let format = formats[rng.random_range(0..formats.len())];
        let (doc, width) = (doc(&source, format), rng.random_range(2..30));
        let quoted = ["2", "1-3", "o1-2"].iter().filter_map(|it| doc.quote(&it.parse().ok()?).ok());
        let notes = Vec::from_iter((1..).zip(quoted).map(|(id, (comment, anchor))| {
            (Comment { id, text: source.chars().take(20).collect(), ..comment }, anchor)
        }));
        let sheet = doc.sheet(width, &[], notes.iter().map(|(comment, anchor)| (comment, anchor)));
        let whole = sheet.rows(0..usize::MAX);
        assert_eq!(whole.len(), sheet.total(), "{source:?}");
        for row in whole.iter().map(text) {
            assert!(row.width() <= width, "{row:?} in {width} columns, of {source:?}");
            assert!(!row.contains(|c: char| c.is_control() || c == '\u{202e}'), "{row:?}");
        }
        let from = rng.random_range(0..=whole.len());
        let to = rng.random_range(from..=whole.len());
        assert_eq!(sheet.rows(from..to), whole[from..to], "{source:?}");
        if let Ok((quoted, _)) = sheet.quote(from..=to) {
            let wider = doc.sheet(width + 7, &[], [].into_iter());
            let (top, bottom) = sheet.follow(from..=to, &wider).expect("the same text");
            assert!(top <= bottom && bottom < wider.total(), "{source:?}");
            assert!(!quoted.quote.is_empty(), "{source:?}");
        }
        let spans = colour_patch(&source);
        let lines = spans.iter().map(|line| String::from_iter(line.iter().map(|it| &*it.text)));
        assert!(lines.eq(source.split_terminator('\n')), "{source:?}");
    }
}

#[test]
fn only_the_lines_near_a_window_are_coloured() {
    let doc = doc(&"/* a\nfn b */\nfn c() {}\n\n".repeat(12_500), Format::Code);
    let rows = doc.sheet(80, &[], [].into_iter()).rows(40_001..40_003);
    assert_eq!([rows[0].spans[1].role, rows[1].spans[1].role], [Role::Remark, Role::Keyword]);
    assert_eq!(doc.lines.iter().filter(|line| line.coloured.get().is_some()).count(), 3);
}

#[test]
fn a_comment_follows_its_line_and_not_one_that_looks_like_it() {
    let lines = "4".parse().expect("a line");
    let (comment, anchor) = doc("a {\n}\nb {\n}\nc", Format::Code).quote(&lines).expect("a quote");
    let find = |text| doc(text, Format::Code).find(&comment.place, &anchor)?.line;
    assert_eq!(find("new\nnew\na {\n}\nb {\n}\nc"), Some(6));
    assert_eq!(find("a {\n}\nx {\n}\ny"), None);
    assert_eq!(find(""), None);
}

#[test]
fn a_search_finds_wrapped_words_in_any_case_and_goes_round_the_ends() {
    let doc = doc("Needle\nhay\n0123456789012345678needle\nhay", Format::Text);
    let sheet = doc.sheet(10, &[], [].into_iter());
    let found = [(0, false), (3, false), (3, true), (0, true)];
    assert_eq!(found.map(|(from, back)| sheet.find("NEEDLE", from, back)), [3, 0, 0, 3].map(Some));
    assert_eq!(sheet.find("straw", 0, false), None);
}

#[test]
fn each_patch_of_a_series_is_quoted_from_its_own_lines() {
    let patch = |word| format!("--- a/x\n+++ b/x\n@@ -0,0 +1 @@\n+{word}\n");
    let doc = doc(&(patch("one") + &patch("two")), Format::Diff);
    let quote = |row| sheet(&doc, 80).quote(row..=row).ok().map(|it| it.0.quote);
    assert_eq!(Vec::from_iter((0..9).filter_map(quote)), [["+one"], ["+two"]]);
}

#[test]
fn a_row_of_markdown_is_quoted_with_every_line_that_it_shows() {
    let doc = doc("aa bb\ncc\ndd ee ff\ngg hh\n\nx `y\nz`\n\n[a](\nb)\n", Format::Markdown);
    let sheet = sheet(&doc, 11);
    let quoted =
        |row| (text(&sheet.rows(row..row + 1)[0]), sheet.quote(row..=row).unwrap().0.quote);
    for (row, shown, lines) in [
        (0, "aa bb cc dd", &["aa bb", "cc", "dd ee ff"][..]),
        (1, "ee ff gg hh", &["dd ee ff", "gg hh"]),
        (3, "x y z", &["x `y", "z`"]),
        (5, "a (b)", &["[a](", "b)"]),
    ] {
        assert_eq!(quoted(row), (shown.into(), lines.iter().map(|&it| it.into()).collect()));
    }
}

#[test]
fn rows_of_two_files_are_refused_and_a_heading_beside_one_is_not() {
    let patch = |name| format!("--- a/{name}\n+++ b/{name}\n@@ -0,0 +1 @@\n+in {name}\n");
    let doc = doc(&(patch("x") + &patch("y")), Format::Diff);
    let refusal = sheet(&doc, 80).quote(2..=5).unwrap_err();
    assert_eq!(refusal.message, "those lines go on from x into y");
    assert_eq!(sheet(&doc, 80).quote(0..=4).unwrap().0.quote, ["+in x"]);
}

#[test]
fn a_selection_follows_its_lines_or_is_lost_with_them() {
    let follow = |before, rows, after, width| {
        let (before, after) = (doc(before, Format::Text), doc(after, Format::Text));
        sheet(&before, 10).follow(rows, &sheet(&after, width))
    };
    assert_eq!(follow("a\nb\nc\nd", 1..=2, "new\nnew\na\nb\nc\nd", 10), Some((3, 4)));
    assert_eq!(follow("a\n0123456789\nc", 1..=1, "a\n0123456789\nc", 4), Some((1, 3)));
    assert_eq!(follow("a\nb\nc\nd", 1..=2, "a\nb\nchanged\nd", 10), None);
    assert_eq!(follow("a\nb\nc\nd", 1..=2, "a\nb\nbetween\nc\nd", 10), None);
    assert_eq!(follow("a\nx\nb\nc\nx\nd", 1..=1, "a\nchanged\nb\nc\nx\nd", 10), None);
}

#[test]
fn each_side_of_a_diff_is_coloured_as_its_own_file() {
    let patch = "--- a/a.rs\n+++ b/a.rs\n@@ -1,2 +1,2 @@\n-/* fn old\n+\tfn new() {}\n return 1\n\
                 --- a/notes\n+++ b/notes\n@@ -0,0 +1 @@\n+fn prose\n";
    let doc = doc(patch, Format::Diff);
    let rows = sheet(&doc, 80).rows(0..9);
    assert_eq!([rows[2].change, rows[3].change], [Role::Removed, Role::Added].map(Some));
    let in_panel = Vec::from_iter(rows.into_iter().flat_map(|row| row.spans));
    for spans in [in_panel, colour_patch(patch).concat()] {
        let roles = ["old", "new", "return", "prose"].map(|text| role_of(&spans, text));
        assert_eq!(roles, [Role::Remark, Role::Function, Role::Keyword, Role::Added].map(Some));
    }
}

#[test]
fn a_long_diff_is_coloured_only_in_part() {
    let patch = |name, line: &str| {
        format!("--- a/{name}\n+++ b/{name}\n@@ -0,0 +1,50000 @@\n{}", line.repeat(50_000))
    };
    let doc = doc(&patch("a.rs", "+    let a = 1;\n"), Format::Diff);
    let rows = sheet(&doc, 80).rows(40_000..40_002);
    assert_eq!(role_of(&rows[0].spans, "let"), Some(Role::Keyword));
    assert_eq!(doc.lines.iter().filter(|line| line.coloured.get().is_some()).count(), 102);

    assert_eq!(colour_patch(&patch("a", "+short\n")).len(), 5_000);
    assert_eq!(colour_patch(&patch("a", &format!("+{:254}\n", ""))).len(), 3 + 1_023);
}
