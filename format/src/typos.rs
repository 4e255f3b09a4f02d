//! Advice on the slips that people make in the files that they edit.

/// The most of a word that is compared.
const MAX_COMPARED: usize = 160;
/// How alike two words must be, from 0 to 1, for one to be suggested in place of the other.
const MIN_SIMILARITY: f64 = 0.6;

/// "; did you mean …?" if one of `known` is close to `word`, else nothing.
pub fn suggestion<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    let word: String = word.chars().take(MAX_COMPARED).collect();
    let word = word.to_lowercase();
    let mut best_score = MIN_SIMILARITY;
    let mut suggestion = String::new();
    for other in known {
        let score = strsim::normalized_damerau_levenshtein(&word, &other.to_lowercase());
        if score >= best_score {
            best_score = score;
            suggestion = format!("; did you mean `{other}`?");
        }
    }
    suggestion
}

/// "; retype …" if `line` has a space or a quote that only looks like one of TOML's, as pasted text does.
pub fn lookalike_advice(line: &str) -> String {
    let is_lookalike = |character: &char| {
        !character.is_ascii() && (character.is_whitespace() || "“”‘’".contains(*character))
    };
    match line.chars().find(is_lookalike) {
        Some(character) => format!(
            "; retype the line's {} in ASCII",
            character.escape_unicode()
        ),
        None => String::new(),
    }
}
