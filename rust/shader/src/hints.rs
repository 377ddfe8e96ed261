//! What the `///` comments on a parameter say: its tooltip, its editor and its default.

use crate::index::Index;
use crate::notes::{FIELD, Note, RECORD};
use crate::{Scalar, Type};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hints {
    pub tooltip: String,
    pub range: Option<Range>,
    /// A number for each of the type's scalars, or one for them all. Empty for none.
    pub default: Vec<f64>,
    pub is_color: bool,
    /// Whether it is declared as a `bool`, which SPIR-V keeps in a block as a `uint`.
    pub is_bool: bool,
    pub choices: Vec<(String, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub least: f64,
    pub most: f64,
    pub step: Option<f64>,
}

/// The hints of one member of a block. A constant, or a WGSL variable, is in the block `""`.
#[derive(Clone, Debug, PartialEq)]
pub struct Hinted {
    pub block: String,
    pub member: String,
    pub hints: Hints,
}

/// The line of the comment that is at fault, from 0, and what is wrong with it.
pub(crate) type HintError = (usize, String);

const KNOWN: &str = "the hints are @range, @default, @color and @enum";

/// One `@name` or `@name(arguments)`.
struct Tag<'a> {
    line: usize,
    name: &'a str,
    arguments: Option<Vec<&'a str>>,
}

const NAMES: [&str; 5] = ["range", "default", "enum", "color", "colour"];

/// Splits a line into its tags and the rest. Tags of other tools, such as `@brief` or `@group(0)`,
/// count as text, unless they look like a slip of the finger.
fn split_tags(line: usize, mut rest: &str) -> Result<(Vec<Tag<'_>>, String), HintError> {
    let (mut tags, mut text) = (Vec::new(), String::new());
    while let Some((before, after)) = rest.split_once('@') {
        text += before;
        let length = after.find(|c: char| !c.is_alphanumeric() && c != '_');
        let (name, tail) = after.split_at(length.unwrap_or(after.len()));
        let is_near = |ours: &&str| strsim::osa_distance(ours, name) <= 1;
        if before.ends_with(char::is_alphanumeric) || !NAMES.iter().any(is_near) {
            text += &format!("@{name}");
            rest = tail;
            continue;
        }
        let unclosed = || (line, format!("@{name}( has no closing bracket"));
        let (arguments, tail) = match tail.trim_start().strip_prefix('(') {
            Some(inside) => {
                let (inside, tail) = inside.split_once(')').ok_or_else(unclosed)?;
                if inside.contains('(') {
                    return Err((
                        line,
                        format!("@{name} takes bare values, as in @{name}(1, 2)"),
                    ));
                }
                (Some(inside.split(',').map(str::trim).collect()), tail)
            }
            None => (None, tail),
        };
        tags.push(Tag {
            line,
            name,
            arguments,
        });
        rest = tail;
    }
    Ok((tags, text + rest))
}

fn number(text: &str) -> Option<f64> {
    let digits = text.trim_end_matches(['f', 'u']);
    digits
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

fn range(arguments: &[&str]) -> Result<Range, String> {
    let numbers: Option<Vec<_>> = arguments.iter().copied().map(number).collect();
    let (least, most, step) = match numbers.as_deref() {
        Some(&[least, most]) => (least, most, None),
        Some(&[least, most, step]) => (least, most, Some(step)),
        _ => return Err("@range takes two or three numbers, as in @range(0, 10, 0.5)".into()),
    };
    match step.is_none_or(|step| step > 0.0) {
        _ if least >= most => Err(format!("@range must rise, but goes from {least} to {most}")),
        false => Err("the step of @range must be above zero".into()),
        true => Ok(Range { least, most, step }),
    }
}

fn choices(arguments: &[&str]) -> Result<Vec<(String, i64)>, String> {
    let mut choices: Vec<(String, i64)> = Vec::new();
    for argument in arguments {
        let (name, value) = match argument.split_once([':', '=']) {
            Some((name, value)) => (name, value.trim().parse::<i32>().ok().map(i64::from)),
            None => (*argument, Some(choices.last().map_or(0, |last| last.1 + 1))),
        };
        let name = name.trim().trim_matches('"');
        match value.filter(|_| !name.is_empty()) {
            Some(value) => choices.push((name.into(), value)),
            None => return Err("@enum takes names, as in @enum(Calm, Angry = 4)".into()),
        }
    }
    Ok(choices)
}

impl Hints {
    /// Reads a comment with its slashes taken off. With a type, it also checks that the hints suit it.
    pub(crate) fn parse(
        comment: &str,
        is_bool: bool,
        ty: Option<&Type>,
    ) -> Result<Self, HintError> {
        let (mut tags, mut tooltip) = (Vec::new(), Vec::new());
        for (line, text) in comment.lines().enumerate() {
            let (found, text) = split_tags(line, text)?;
            tags.extend(found);
            tooltip.extend(text.split_whitespace().map(String::from));
        }
        let mut hints = Self {
            tooltip: tooltip.join(" "),
            is_bool,
            ..Self::default()
        };
        // A default may name one of the choices.
        tags.sort_by_key(|tag| tag.name == "default");
        for (index, tag) in tags.iter().enumerate() {
            let is_repeated = tags[..index].iter().any(|other| other.name == tag.name);
            let taken = match is_repeated {
                true => Err(format!("@{} is given twice", tag.name)),
                false => hints.take(tag),
            };
            let checked = taken.and_then(|()| ty.map_or(Ok(()), |ty| hints.check(tag.name, ty)));
            checked.map_err(|message| (tag.line, message))?;
        }
        Ok(hints)
    }

    fn take(&mut self, tag: &Tag) -> Result<(), String> {
        match (tag.name, tag.arguments.as_deref()) {
            ("color" | "colour", None) => self.is_color = true,
            ("color" | "colour", _) => {
                return Err("@color takes no values; give them to @default".into());
            }
            ("range", arguments) => self.range = Some(range(arguments.unwrap_or_default())?),
            ("enum", arguments) => self.choices = choices(arguments.unwrap_or(&[""]))?,
            ("default", arguments) => {
                let values = arguments.unwrap_or(&[""]).iter();
                self.default = values
                    .map(|text| self.value(text))
                    .collect::<Result<_, _>>()?;
            }
            (name, _) => return Err(format!("there is no hint @{name}; {KNOWN}")),
        }
        Ok(())
    }

    fn value(&self, text: &str) -> Result<f64, String> {
        let named = self.choices.iter().find(|(name, _)| name == text);
        let flag = text.parse::<bool>().ok().map(f64::from);
        let value = named.map(|(_, value)| *value as f64).or(flag);
        value.or(number(text)).ok_or_else(|| {
            format!("@default takes numbers, true, false or a name from @enum, but got \"{text}\"")
        })
    }

    /// Whether the hint of this name suits a parameter of this type.
    fn check(&self, name: &str, ty: &Type) -> Result<(), String> {
        let scalars = ty.scalars();
        let is_bool = self.is_bool || *ty == Type::Scalar(Scalar::Bool);
        let (suits, wanted) = match (name, ty) {
            ("default", Type::Matrix(_)) if self.default.len() != scalars.len() => {
                let wanted = scalars.len();
                return Err(format!(
                    "@default takes all {wanted} values of a {ty}, by column"
                ));
            }
            ("default", _) if ![1, scalars.len()].contains(&self.default.len()) => {
                let (wanted, given) = (scalars.len(), self.default.len());
                return Err(format!(
                    "@default has {given} values, but a {ty} takes {wanted}"
                ));
            }
            ("default", _) => return check_values(&scalars, self.default.iter().copied()),
            ("enum", Type::Scalar(scalar)) if !scalar.is_float() && !is_bool => {
                let mut values = self.choices.iter().map(|(_, value)| *value as f64);
                return values.try_for_each(|value| check_values(&scalars, [value].into_iter()));
            }
            ("enum", _) => (false, "an int or a uint"),
            ("range", ty) => (
                matches!(ty, Type::Scalar(_) | Type::Vector(..)) && !is_bool,
                "a number or a vector",
            ),
            (_, ty) => (
                matches!(ty, Type::Vector(scalar, 3 | 4) if scalar.is_float()),
                "a vec3 or a vec4",
            ),
        };
        let given = if is_bool {
            "bool".into()
        } else {
            ty.to_string()
        };
        match suits {
            true => Ok(()),
            false => Err(format!("@{name} is for {wanted}, but this is a {given}")),
        }
    }
}

fn check_values(
    scalars: &[(u32, Scalar)],
    values: impl Iterator<Item = f64> + Clone,
) -> Result<(), String> {
    let fits = |scalar: Scalar, value: f64| {
        let (span, is_signed) = (f64::from(8 * scalar.size()).exp2(), scalar.is_signed());
        let least = if is_signed { -span / 2.0 } else { 0.0 };
        scalar.is_float() || value.fract() == 0.0 && (least..least + span).contains(&value)
    };
    let mut pairs = scalars.iter().zip(values.cycle());
    match pairs.find(|((_, scalar), value)| !fits(*scalar, *value)) {
        Some(((_, scalar), value)) => Err(format!("{value} does not fit the type {scalar}")),
        None => Ok(()),
    }
}

impl Hinted {
    /// The record of the note that [`Self::read_all`] reads.
    #[cfg(feature = "sources")]
    pub(crate) fn record(block: &str, member: &str, is_bool: bool, comment: &str) -> String {
        let comment = comment.replace([FIELD, RECORD], " ");
        format!("{block}{FIELD}{member}{FIELD}{is_bool}{FIELD}{comment}{RECORD}")
    }

    pub(crate) fn read_all(index: &Index) -> Vec<Self> {
        let read = |record: &str| {
            let [block, member, is_bool, comment] =
                Vec::from_iter(record.split(FIELD)).try_into().ok()?;
            Some(Self {
                hints: Hints::parse(comment, is_bool == "true", None).ok()?,
                block: block.into(),
                member: member.into(),
            })
        };
        let note = Note::Hints.read(index);
        note.split(RECORD).filter_map(read).collect()
    }
}
