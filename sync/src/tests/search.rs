//! Finding words, in any script.

use super::*;
use crate::Local;

/// A message, queries that find it, and queries that do not.
const CASES: &[(&str, &[&str], &[&str])] = &[
    ("यह किताब है।", &["किताब", "है", "कि*"], &["कातिब", "कतब", "किता"]),
    ("ज\u{93c}रा", &["\u{95b}रा"], &["जरा"]),
    ("அவன் பாடம்", &["பாடம்"], &["படம்"]),
    ("ฉันกินข้าวที่เกาะน้ำใส", &["ข้าว", "กิน", "เกาะ", "น้ำ"], &["ข่าว", "ขาว", "กัน", "กา", "นก"]),
    ("กิน\u{200b}ข้าว", &["กินข้าว", "ข้าว"], &[]),
    ("ຂ້ອຍກິນເຂົ້າ", &["ກິນ", "ເຂົ້າ"], &["ເຂົາ"]),
    ("ខ្ញុំស្រឡាញ់អ្នក", &["ស្រឡាញ់", "អ្នក"], &["នក"]),
    ("ကျွန်တော်ထမင်းစားတယ်", &["ထမင်း", "စား"], &["စာ"]),
    ("ﾃﾞｰﾀﾍﾞｰｽのﾊﾟｽを変更", &["データ", "ﾍﾞｰｽ", "パス", "変更"], &["バス", "ﾊｽ"]),
    ("サーバーAPIか\u{3099}落ちた", &["ｻｰﾊﾞｰ", "api", "が", "APIが"], &["か"]),
    ("去东。京都很远，第3章", &["京都", "远", "3", "东。京"], &["东京", "远第"]),
    ("葛\u{e0100}城の人々", &["葛城", "人々"], &[]),
    (
        "서울에서 API를 배포",
        &["서울", "api", "\u{1107}\u{1162}\u{1111}\u{1169}"],
        &["서우", "에서"],
    ),
    ("ＴＡＢＭＥＳＨ ｖ２ ﬁle Brand™", &["tabmesh", "v2", "file", "brand"], &["tab"]),
    ("un cafe\u{301} el AÑO má", &["café", "CAFÉ", "an\u{303}o", "caf*"], &["cafe", "ano", "mà"]),
    ("Straße ΟΔΟΣ İzmir kır мой", &["STRASSE", "οδος", "izmir", "МОЙ"], &["kir", "мои"]),
    ("كَتَبَ جمـــيل", &["كتب", "كَتَبَ", "جميل"], &["كُتُب"]),
    ("שָׁלוֹם", &["שלום"], &["של"]),
    ("کتاب\u{200c}ها", &["کتاب\u{200c}ها", "کتابها", "کتاب"], &["تاب"]),
    ("hy\u{ad}phen—dash 🦀crab l’eau", &["hyphen", "dash", "crab", "l'eau"], &["phen", "\u{301}"]),
    ("snake_case a\0b", &["SNAKE_case", "case", "ｃａｓｅ", "\"case", "b"], &["case_snake", "¦"]),
];

#[test]
fn a_word_is_found_in_any_script_and_no_other_word_is() {
    let mut mesh = Mesh::of(1);
    for &(text, hits, misses) in CASES {
        let id = mesh.post(0, text);
        let mut wrong = Vec::from_iter(hits.iter().chain(misses));
        wrong.retain(|query| mesh.search(0, query).contains(&id) != hits.contains(query));
        assert!(wrong.is_empty(), "{wrong:?} in {text}");
    }
}

#[test]
fn an_index_that_an_earlier_version_made_is_built_again_on_opening() {
    let mut mesh = Mesh::on_disk(1);
    let id = mesh.post(0, "किताब");
    assert_eq!(mesh.search(0, "किताब"), [id]);
    let earlier = "DROP TABLE words_0;
                   CREATE VIRTUAL TABLE words_0 USING fts5 (body, content = '', columnsize = 0);
                   INSERT INTO words_0 (rowid, body) SELECT arrival, 'किताब' FROM messages";
    mesh.at(0).store().connection().execute_batch(earlier).unwrap();
    Local::new("views").set(mesh.at(0).store(), &2).unwrap();
    let copy = mesh.copy(0);
    mesh.put_back(0, &copy);
    assert_eq!([mesh.search(0, "किताब"), mesh.search(0, "कातिब")], [vec![id], vec![]]);
}
