//! Keeps source from the compilers that would overflow their stack or fill the memory. Both
//! recurse once for each operator of an expression.

use std::collections::HashMap;

use super::tokens::{Token, tokens};

pub const MAX_BYTES: usize = 8 << 20;
const MAX_DEPTH: usize = 32_768;
const MAX_BRACKETS: usize = 4096;
/// The words and signs of a shader once its macros are expanded.
const MAX_TOKENS: u64 = 8 << 20;
/// Enough for [`MAX_DEPTH`] in an unoptimised build. Only what is used takes memory.
const STACK_BYTES: usize = 512 << 20;

/// Runs a compiler on a stack that does not depend on the caller's thread.
pub fn with_deep_stack<R: Send>(compile: impl FnOnce() -> R + Send) -> std::io::Result<R> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("Compute Nodes compiler".into());
        let compiled = thread
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, compile)?;
        Ok((compiled.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// What has been met between one pair of brackets.
#[derive(Default)]
struct Level {
    operators: usize,
    /// Each `else` nests the rest of its chain.
    elses: usize,
    /// Of the brackets in the current expression, and of all expressions so far.
    inner_depth: usize,
    depth: usize,
}

impl Level {
    fn depth(&self) -> usize {
        (self.operators + self.inner_depth + self.elses).max(self.depth)
    }

    fn end_expression(&mut self) {
        (self.depth, self.operators, self.inner_depth) = (self.depth(), 0, 0);
    }
}

/// `file_of` turns the name in a `#line` into a path.
pub fn check(text: &str, file_of: impl Fn(&str) -> String) -> Result<(), String> {
    if text.len() > MAX_BYTES {
        let (file, size) = (file_of(""), text.len());
        return Err(format!(
            "{file}:1: the source has {size} bytes, past the limit of {MAX_BYTES}"
        ));
    }
    let (mut outer, mut level, mut was_in_directive) = (Vec::new(), Level::default(), false);
    for token in tokens(text) {
        if std::mem::replace(&mut was_in_directive, token.is_in_directive) && token.starts_line {
            level.end_expression();
        }
        match token.text {
            "(" | "[" | "{" => outer.push(std::mem::take(&mut level)),
            ")" | "]" | "}" if !outer.is_empty() => {
                let inner = std::mem::replace(&mut level, outer.pop().unwrap_or_default());
                level.inner_depth = level.inner_depth.max(inner.depth());
                level.operators += 1;
            }
            "else" if !token.is_in_directive => level.elses += 1,
            _ => level.operators += usize::from(token.is_sign()),
        }
        let past = match outer.len() > MAX_BRACKETS {
            true => format!("brackets nest more than {MAX_BRACKETS} deep"),
            false if level.depth() > MAX_DEPTH => format!(
                "an expression has more than {MAX_DEPTH} operators and brackets; split it into several statements"
            ),
            false => {
                if matches!(token.text, ";" | "," | "}") {
                    level.end_expression();
                }
                continue;
            }
        };
        return Err(format!("{}:{}: {past}", file_of(token.file), token.line));
    }
    Ok(())
}

/// Macros that use each other several times grow without bound, in a few lines.
pub fn check_macros(texts: &[String], path: &str) -> Result<(), String> {
    let (mut macros, mut code) = (Macros::default(), Vec::new());
    for text in texts {
        let all: Vec<_> = tokens(text).collect();
        for line in all.chunk_by(|_, next| !next.starts_line) {
            match line {
                [_, define, name, rest @ ..]
                    if define.is_in_directive && define.text == "define" =>
                {
                    // Only a bracket right after the name starts parameters.
                    let end = name.text.as_bytes().as_ptr_range().end;
                    let takes = rest.first().is_some_and(|next| next.text.as_ptr() == end);
                    let known = macros.bodies.entry(name.text).or_default();
                    known.push((takes, rest.to_vec()));
                }
                _ => code.extend(line),
            }
        }
    }
    match macros.expanded(&code) > MAX_TOKENS {
        true => Err(format!(
            "{path}:1: its macros expand to more than {MAX_TOKENS} words and signs"
        )),
        false => Ok(()),
    }
}

#[derive(Default)]
struct Macros<'a> {
    /// Each definition: whether it has parameters, and all that follows its name.
    bodies: HashMap<&'a str, Vec<(bool, Vec<Token<'a>>)>>,
    /// A macro's size, and how often it repeats an argument at most.
    sizes: HashMap<&'a str, (u64, u64)>,
    depth: usize,
}

impl<'a> Macros<'a> {
    /// An upper bound for all but contrived code.
    fn expanded(&mut self, code: &[Token<'a>]) -> u64 {
        self.weighted(code)
            .into_iter()
            .fold(0, |sum, (_, size, repeats)| {
                sum.saturating_add(size.saturating_mul(repeats))
            })
    }

    /// Each token with its size, and how often the macros around it repeat it.
    fn weighted(&mut self, code: &[Token<'a>]) -> Vec<(&'a str, u64, u64)> {
        let (mut outer, mut repeats, mut next) = (Vec::new(), 1_u64, 1);
        let weigh = |token: &Token<'a>| {
            match token.text {
                "(" => {
                    outer.push(repeats);
                    repeats = repeats.saturating_mul(next);
                }
                ")" => repeats = outer.pop().unwrap_or(1),
                _ => {}
            }
            let size;
            (size, next) = self.size(token.text);
            (token.text, size, repeats)
        };
        code.iter().map(weigh).collect()
    }

    fn size(&mut self, name: &'a str) -> (u64, u64) {
        // Taken out, as a macro is not expanded within itself.
        let Some(bodies) = self.bodies.remove(name) else {
            return self.sizes.get(name).copied().unwrap_or((1, 1));
        };
        self.depth += 1;
        let mut largest = (
            if self.depth > MAX_BRACKETS {
                u64::MAX
            } else {
                1
            },
            1,
        );
        for (takes, body) in bodies.iter().filter(|_| largest.0 == 1).collect::<Vec<_>>() {
            let end = body.iter().position(|token| token.text == ")");
            let (parameters, body) = body.split_at(end.filter(|_| *takes).unwrap_or(0));
            let weighted = self.weighted(body);
            let repeats = parameters.iter().filter(|p| p.is_name()).map(|parameter| {
                let uses = weighted.iter().filter(|(text, ..)| *text == parameter.text);
                uses.fold(0_u64, |sum, (.., repeats)| sum.saturating_add(*repeats))
            });
            largest.1 = repeats.fold(largest.1, u64::max);
            largest.0 = largest.0.max(self.expanded(body));
        }
        self.depth -= 1;
        self.sizes.insert(name, largest);
        largest
    }
}
