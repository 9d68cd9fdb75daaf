//! A text's words, as the search index keeps them and as a query names them.
//!
//! Two spellings are one word if they differ only in case, width, Unicode normalisation or invisible
//! characters. Accents and other marks tell words apart. The result is for FTS5's `ascii` tokenizer,
//! which splits at ASCII spaces and punctuation and nowhere else.

use std::borrow::Cow;

use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};
use icu_properties::props::{
    BinaryProperty, DefaultIgnorableCodePoint, EnumeratedProperty, GeneralCategory,
    GeneralCategoryGroup, Ideographic, LineBreak, LogicalOrderException, Script,
};

const ZERO_WIDTH_SPACE: char = '\u{200b}';
/// Persian puts it between the parts of a word, where others type a space or nothing.
const NON_JOINER: char = '\u{200c}';
/// It only stretches an Arabic word.
const TATWEEL: char = '\u{640}';
/// A token for the space or punctuation between two unspaced letters, so that no word spans it.
const GAP: &str = " ¦ ";

pub(super) fn for_index(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut words = tokens(&fold(text));
    // A query may leave out what most writers do.
    if text.contains(|c| c == NON_JOINER || is_vowel_point(c)) {
        let plain = fold(&text.replace(NON_JOINER, " ")).replace(is_vowel_point, "");
        words.extend([GAP, &tokens(&plain)]);
    }
    words.into()
}

/// An FTS5 query for all the words of `text`, or an empty string if it has none.
pub(super) fn query(text: &str) -> String {
    let phrase = |word: &str| {
        let tokens = tokens(&fold(word));
        // Korean joins particles and endings to a word.
        let is_prefix = class(tokens.chars().last()?) == Class::Hangul || word.ends_with('*');
        Some(format!("\"{tokens}\"{} ", if is_prefix { "*" } else { "" }))
    };
    text.split_whitespace().filter_map(phrase).collect()
}

/// The vowels and chant marks that Arabic and Hebrew are usually written without.
fn is_vowel_point(c: char) -> bool {
    matches!(c, '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{652}' | '\u{670}')
        && class(c) == Class::Mark
}

fn fold(text: &str) -> String {
    let mut visible = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\0'..='\x7f' | ZERO_WIDTH_SPACE => visible.push(c),
            _ if c == TATWEEL || DefaultIgnorableCodePoint::for_char(c) => {}
            // One such as ™ becomes letters, which are no part of the word before it.
            _ if GeneralCategoryGroup::Symbol.contains(GeneralCategory::for_char(c)) => {
                visible.extend([ZERO_WIDTH_SPACE, c, ZERO_WIDTH_SPACE])
            }
            _ => visible.push(c),
        }
    }
    let mut folded = String::with_capacity(visible.len());
    for c in DecomposingNormalizerBorrowed::new_nfkd().normalize(&visible).chars() {
        match c {
            // Turkish has i with and without a dot, in both cases.
            '\0'..='\x7f' | 'ı' => folded.push(c.to_ascii_lowercase()),
            '\u{307}' if folded.ends_with('i') => {}
            // By way of upper case, ß becomes ss and ς becomes σ.
            _ => folded
                .extend(c.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase)),
        }
    }
    ComposingNormalizerBorrowed::new_nfc().normalize(&folded).into_owned()
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Spaced,
    Hangul,
    /// Of a script with no spaces between words. Each letter is a token, and a word is a phrase.
    Unspaced,
    Mark,
    Separator,
}

fn class(c: char) -> Class {
    use GeneralCategoryGroup as Group;
    if c.is_ascii() {
        return if c.is_ascii_alphanumeric() { Class::Spaced } else { Class::Separator };
    }
    let category = GeneralCategory::for_char(c);
    if matches!(category, GeneralCategory::NonspacingMark | GeneralCategory::SpacingMark) {
        return Class::Mark;
    }
    if !Group::Letter.union(Group::Number).contains(category) {
        return Class::Separator;
    }
    match Script::for_char(c) {
        Script::Hangul => Class::Hangul,
        _ if category == GeneralCategory::DecimalNumber => Class::Spaced,
        Script::Han | Script::Hiragana | Script::Katakana | Script::Bopomofo => Class::Unspaced,
        Script::Yi | Script::Balinese | Script::Javanese => Class::Unspaced,
        // Thai, Lao, Khmer, Myanmar and their kin.
        _ if LineBreak::for_char(c) == LineBreak::ComplexContext => Class::Unspaced,
        // Signs that the Japanese scripts share belong to none.
        _ if Ideographic::for_char(c) || matches!(c, 'ー' | '〱'..='〵' | '〼') => {
            Class::Unspaced
        }
        _ => Class::Spaced,
    }
}

/// Whether no word can end between two unspaced letters: after a vowel that is written ahead of its
/// consonant, after the Khmer or Myanmar sign that stacks two consonants, or before a Thai or Lao
/// vowel that follows its own.
fn is_one_syllable(before: char, after: char) -> bool {
    LogicalOrderException::for_char(before)
        || matches!(before, '\u{17d2}' | '\u{1039}')
        || matches!(after, 'ะ' | 'า' | 'ๅ' | 'ະ' | 'າ')
}

fn tokens(folded: &str) -> String {
    let mut tokens = String::with_capacity(folded.len());
    // The class of the last letter, and whether anything, or anything visible, has come since.
    let (mut last, mut is_ended, mut is_gap) = (None, true, false);
    for c in folded.chars() {
        match class(c) {
            Class::Separator => (is_ended, is_gap) = (true, is_gap || c != ZERO_WIDTH_SPACE),
            Class::Mark => tokens.extend((!is_ended).then_some(c)),
            class => {
                let is_joined = || tokens.chars().last().is_some_and(|it| is_one_syllable(it, c));
                let separator = match (last, class) {
                    (None, _) => "",
                    (Some(Class::Unspaced), Class::Unspaced) if is_gap => GAP,
                    _ if is_ended || last != Some(class) => " ",
                    (_, Class::Unspaced) if !is_joined() => " ",
                    _ => "",
                };
                tokens.push_str(separator);
                tokens.push(c);
                (last, is_ended, is_gap) = (Some(class), false, false);
            }
        }
    }
    tokens
}
