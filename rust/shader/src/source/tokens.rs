//! Splits GLSL or WGSL into words and signs, as far as hints and limits need it.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    /// The file that the last `#line` named, or else empty.
    pub file: &'a str,
    pub line: usize,
    pub starts_line: bool,
    /// Whether it is part of a line that starts with `#`.
    pub is_in_directive: bool,
}

impl Token<'_> {
    pub fn is_name(&self) -> bool {
        self.text
            .starts_with(|c: char| c.is_alphabetic() || c == '_')
    }

    pub fn is_sign(&self) -> bool {
        (self.text).starts_with(|c: char| c.is_ascii_punctuation() && !"_\"".contains(c))
    }
}

/// The length of the comment, string, word or sign that starts the text.
fn length_of(text: &str, first: char) -> usize {
    let up_to = |start: usize, end: &str, extra: usize| {
        let found = text[start..].find(end);
        found.map_or(text.len(), |length| start + length + extra)
    };
    let is_number = first.is_ascii_digit();
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || is_number && c == '.';
    match first {
        '/' if text.starts_with("//") => up_to(2, "\n", 0),
        '/' if text.starts_with("/*") => up_to(2, "*/", 2),
        '\\' if text.starts_with("\\\n") => 2,
        '"' => {
            let mut is_escaped = false;
            let is_end = |c| {
                !std::mem::replace(&mut is_escaped, false) && {
                    is_escaped = c == '\\';
                    c == '"' || c == '\n'
                }
            };
            text[1..]
                .find(is_end)
                .map_or(text.len(), |length| length + 2)
        }
        _ if is_in_word(first) => text.find(|c| !is_in_word(c)).unwrap_or(text.len()),
        _ => first.len_utf8(),
    }
}

/// Leaves out comments. Lines are numbered as `#line` says.
pub fn tokens(mut rest: &str) -> impl Iterator<Item = Token<'_>> {
    let (mut file, mut line, mut starts_line, mut is_in_directive) = ("", 1, true, false);
    std::iter::from_fn(move || {
        loop {
            let first = rest.chars().next()?;
            if starts_line && let Some(directive) = rest.strip_prefix("#line ") {
                let directive = directive.lines().next().unwrap_or_default();
                let (number, name) = directive.split_once(' ').unwrap_or((directive, ""));
                line = number
                    .parse::<u32>()
                    .map_or(line, |next| (next as usize).saturating_sub(1));
                file = Some(name.trim_matches('"'))
                    .filter(|name| !name.is_empty())
                    .unwrap_or(file);
            }
            let text;
            (text, rest) = rest.split_at(length_of(rest, first));
            if first == '\n' {
                (starts_line, is_in_directive) = (true, false);
            }
            let is_comment = first == '/' && text.len() > 1;
            if first.is_whitespace() || is_comment || text == "\\\n" {
                line += text.matches('\n').count();
                continue;
            }
            is_in_directive |= starts_line && first == '#';
            return Some(Token {
                text,
                file,
                line,
                starts_line: std::mem::take(&mut starts_line),
                is_in_directive,
            });
        }
    })
}
