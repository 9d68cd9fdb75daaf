//! Pairing codes, which a person may have to type: 80 bits in Crockford's base 32.

const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/// Four groups of four characters.
pub fn fresh() -> String {
    let group = |_| {
        let bytes: [u8; 4] = rand::random();
        String::from_iter(bytes.map(|byte| char::from(ALPHABET[usize::from(byte % 32)])))
    };
    [(); 4].map(group).join("-")
}

/// The same for every way to type one code, and for the address that carries it.
pub fn canonical(typed: &str) -> String {
    let code = typed.rsplit_once("#pair=").map_or(typed, |(_, code)| code);
    let read = |c: char| match c.to_ascii_uppercase() {
        'O' => '0',
        'I' | 'L' => '1',
        other => other,
    };
    code.chars().filter(char::is_ascii_alphanumeric).map(read).collect()
}
