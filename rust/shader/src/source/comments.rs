//! Finds the `///` comments on a shader's parameters, and checks their hints.

use super::Language;
use super::tokens::{Token, tokens};
use crate::{Hinted, Hints, Interface, Type};

/// A name that may be a parameter's, with all of its declaration.
struct Declared<'a> {
    block: &'a str,
    member: &'a str,
    declaration: Vec<Token<'a>>,
    /// Whether no other declaration follows on its last line.
    ends_line: bool,
}

/// Whether the text holds what looks like a hint.
pub fn has_hints(text: &str) -> bool {
    let mut comments = text
        .lines()
        .filter_map(|line| Some(line.split_once("///")?.1));
    comments.any(|comment| {
        let mut tags = ["@range", "@default", "@enum", "@color"].into_iter();
        tags.any(|tag| comment.contains(tag))
    })
}

/// The note of a shader's hints. `code` has been through the preprocessor, which has dropped the
/// comments, so `source_of` gives the path and the text of each file that it names.
pub fn hints_note<'a>(
    (code, language): (&str, Language),
    interface: &Interface,
    source_of: impl Fn(&str) -> Option<(&'a str, &'a str)>,
) -> Result<String, String> {
    let (mut note, mut lines) = (String::new(), std::collections::HashMap::new());
    for declared in declarations(code, language) {
        let Declared { block, member, .. } = declared;
        let file = declared.declaration[0].file;
        let Some((path, text)) = source_of(file) else {
            continue;
        };
        let lines = lines
            .entry(file)
            .or_insert_with(|| Vec::from_iter(text.lines()));
        let comments = comments_of(&declared, lines);
        let comment = Vec::from_iter(comments.iter().map(|(_, text)| *text)).join("\n");
        let is_bool = declared
            .declaration
            .iter()
            .any(|token| token.text == "bool");
        let Some(ty) = interface.type_of(block, member) else {
            continue;
        };
        let is_bool = is_bool && matches!(ty, Type::Scalar(_));
        let at = |line: usize, message: &str| format!("{path}:{}: {message}", comments[line].0);
        let hints = Hints::parse(&comment, is_bool, Some(&ty));
        let hints = hints.map_err(|(line, message)| at(line, &message))?;
        let is_constant = block.is_empty() && interface.constants.iter().any(|c| c.name == member);
        if is_constant && !hints.default.is_empty() {
            let line = comments
                .iter()
                .position(|(_, text)| text.contains("@default"));
            return Err(at(
                line.unwrap_or(0),
                "a constant takes its default from its = value, not from @default",
            ));
        }
        if hints != Hints::default() {
            note += &Hinted::record(block, member, is_bool, &comment);
        }
    }
    Ok(note)
}

/// The comments above a declaration that starts its line, and the one that ends its line, each with
/// its line's number.
fn comments_of<'a>(declared: &Declared, lines: &[&'a str]) -> Vec<(usize, &'a str)> {
    // A row of slashes is a rule.
    let text = |rest: &'a str| (!rest.starts_with('/')).then(|| rest.trim_start_matches('<'));
    let (first, last) = (declared.declaration[0], declared.declaration.last());
    let above = (1..first.line).rev().map_while(|number| {
        let line = lines
            .get(number - 1)
            .filter(|_| first.starts_line)?
            .trim_start();
        match line.strip_prefix("///") {
            Some(rest) => Some(Some((number, text(rest)?))),
            None => is_passed_over(line).then_some(None),
        }
    });
    let mut comments: Vec<_> = above.flatten().collect();
    comments.reverse();
    comments.extend(last.filter(|_| declared.ends_line).and_then(|last| {
        let (_, rest) = lines.get(last.line.checked_sub(1)?)?.split_once("//")?;
        Some((last.line, text(rest.strip_prefix('/')?)?))
    }));
    comments
}

/// Whether a hint reaches past this line. One in another branch of an `#if` does not.
fn is_passed_over(line: &str) -> bool {
    match line.strip_prefix('#').map(str::trim_start) {
        Some(directive) => !directive.starts_with("el") && !directive.starts_with("endif"),
        None => line.is_empty() || line.starts_with("//"),
    }
}

fn declarations(code: &str, language: Language) -> Vec<Declared<'_>> {
    let mut found = Vec::<Declared>::new();
    // `block` is set between the braces of a block of GLSL's or a struct of WGSL's.
    let (mut statement, mut block, mut depth) = (Vec::<Token>::new(), None, 0_usize);
    let is_wgsl = language == Language::Wgsl;
    for token in tokens(code).filter(|token| !token.is_in_directive) {
        let has = |words: &[&str]| statement.iter().any(|token| words.contains(&token.text));
        let is_outside = depth == usize::from(block.is_some());
        let ends = match token.text {
            "{" => {
                let heads: &[_] = if is_wgsl {
                    &["struct"]
                } else {
                    &["uniform", "buffer"]
                };
                let name = statement.last().filter(|_| depth == 0 && has(heads));
                block = block.or(name.filter(|name| name.is_name()).map(|name| name.text));
                depth += 1;
                statement.clear();
                continue;
            }
            "}" | ";" => true,
            "," => is_wgsl && block.is_some() && outermost(&statement).1 == 0,
            _ => false,
        };
        if !ends {
            statement.extend(is_outside.then_some(token));
            continue;
        }
        let marks: &[_] = if is_wgsl {
            &["override", "var"]
        } else {
            &["constant_id"]
        };
        if let Some(first) = statement.first().filter(|_| block.is_some() || has(marks)) {
            for earlier in found.iter_mut().rev() {
                let last = earlier.declaration[earlier.declaration.len() - 1];
                if (last.file, last.line) != (first.file, first.line) {
                    break;
                }
                earlier.ends_line = false;
            }
            found.extend(
                names(&statement, is_wgsl)
                    .into_iter()
                    .map(|member| Declared {
                        block: block.unwrap_or_default(),
                        member,
                        declaration: statement.clone(),
                        ends_line: true,
                    }),
            );
        }
        statement.clear();
        if token.text == "}" {
            depth = depth.saturating_sub(1);
            block = block.filter(|_| depth > 0);
        }
    }
    found
}

/// The tokens that are in no brackets, and how many brackets are open at the end.
fn outermost<'a>(statement: &[Token<'a>]) -> (Vec<Token<'a>>, usize) {
    let (mut outside, mut depth) = (Vec::new(), 0_usize);
    for token in statement {
        match token.text {
            "(" | "[" | "<" => depth += 1,
            ")" | "]" | ">" => depth = depth.saturating_sub(1),
            _ => outside.extend((depth == 0).then_some(*token)),
        }
    }
    (outside, depth)
}

/// The names that a declaration declares.
fn names<'a>(statement: &[Token<'a>], is_wgsl: bool) -> Vec<&'a str> {
    let (outside, _) = outermost(statement);
    let declarators = outside.split(|token| token.text == ",");
    let last_name = |declarator: &[Token<'a>]| {
        let is_end = |token: &Token| token.text == "=" || is_wgsl && token.text == ":";
        Some(declarator.split(is_end).next()?.last()?.text)
    };
    declarators.filter_map(last_name).collect()
}
