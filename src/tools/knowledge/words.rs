//! The words by which a text is found.

use icu_properties::CodePointMapData;
use icu_properties::props::Script;
use tantivy::tokenizer::{
    AsciiFoldingFilter, Language, LowerCaser, RemoveLongFilter, SimpleTokenizer, Stemmer, StopWordFilter, TextAnalyzer,
};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The library's English list is made for documents, and lacks the words that make a question.
const ASKING: &str = "i me my we our you your am was were do does did can could would should have has had how what when where which who why s t";

pub(super) fn analyzer(language: Option<Language>) -> TextAnalyzer {
    let mut words = TextAnalyzer::builder(SimpleTokenizer::default())
        .filter(RemoveLongFilter::limit(100))
        .filter_dynamic(LowerCaser);
    let asking =
        (language == Some(Language::English)).then(|| StopWordFilter::remove(ASKING.split(' ').map(Into::into)));
    for common in language.and_then(StopWordFilter::new).into_iter().chain(asking) {
        words = words.filter_dynamic(common);
    }
    if let Some(language) = language {
        words = words.filter_dynamic(Stemmer::new(language));
    }
    words.filter_dynamic(AsciiFoldingFilter).build()
}

/// In one normal form, and with a script that has no spaces as its single characters and their pairs.
pub(super) fn spaced(text: &str) -> String {
    if text.is_ascii() {
        return text.into();
    }
    let unspaced = [Script::Han, Script::Hiragana, Script::Katakana, Script::Hangul, Script::Thai];
    let (mut spaced, mut before) = (String::new(), None);
    // A soft hyphen or a mark would split its word, and İ gets one in lower case.
    let splits =
        |&character: &char| character == '\u{ad}' || (is_combining_mark(character) && !character.is_alphanumeric());
    for character in text
        .nfkc()
        .filter(|character| !splits(character))
        .map(|character| if character == 'İ' { 'i' } else { character })
    {
        let script = CodePointMapData::<Script>::new().get(character);
        if unspaced.contains(&script) || character == 'ー' {
            spaced.extend(before.replace(character).into_iter().flat_map(|before| [' ', before, character]));
            // A single kana or letter is in every text.
            spaced.extend(
                [' ']
                    .into_iter()
                    .chain([Script::Han, Script::Hangul].contains(&script).then_some(character))
                    .chain([' ']),
            );
        } else {
            before = None;
            spaced.push(character);
        }
    }
    spaced
}
