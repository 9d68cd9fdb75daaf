use tabmesh_tui::Settings;

use crate::rig::Rig;

const SETTINGS: &str =
    "prefix = \"ctrl-a\"\ntheme = \"light\"\n[keys]\nnext-tab = [\"f5\", \"w\"]\n";

#[test]
fn rebound_keys_replace_the_old_ones_and_help_shows_them() {
    let mut rig = Rig::new(80, 24, SETTINGS);
    assert_eq!(rig.keys("\x1b[15~").stream("attach").1["name"], "builder");
    assert_eq!(rig.output("").keys("\x02n").typed(), "\x02n");
    assert_eq!(rig.keys("\x01n\x01w").stream("attach").1["name"], "reviewer");
    rig.keys("\x01?").find("f5 w            Next tab");
}

#[test]
fn the_file_reads_the_same_as_people_save_and_type_it() {
    let typed =
        "\u{feff}prefix = ' Ctrl + A '\r\ntheme = 'Light'\r\n[keys]\r\nNext_Tab = ['F5', 'w']";
    assert_eq!(Settings::parse(typed).unwrap(), Settings::parse(SETTINGS).unwrap());
}

#[test]
fn a_mistake_is_named() {
    for (text, named) in [
        ("prefx = 'a'", "prefx"),
        ("prefix = 'ctl-a'", "\"ctl-a\" is no key"),
        ("theme = 'blue'", "not auto, dark, light or plain"),
        ("[keys]\nzom = 'z'", "no action \"zom\""),
        ("[keys]\nzoom = 1", "a key in quotes"),
        ("[keys]\nzoom = 'y'\nquit = 'y'", "y is given to both quit and zoom"),
    ] {
        let error = Settings::parse(text).unwrap_err();
        assert!(error.contains(named), "{error}");
    }
}
