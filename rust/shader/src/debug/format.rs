//! The placeholders of `debugPrintfEXT`: those of C, with `v2` to `v4` for vectors. A value's own
//! type counts for more than its placeholder, so a wrong letter still shows the right number.

use fish_printf::{Arg, ToArg, printf_c_locale};

use super::words_of;
use crate::Scalar;

/// Flags, a width and a precision longer than this are ignored.
const MAX_DIGITS: usize = 2;

pub fn format(mut format: &str, values: &[(Scalar, u32)], mut words: &[u32]) -> String {
    let mut values = values.iter().map(|&(scalar, count)| {
        let (own, rest) = words.split_at((words_of(scalar) * count) as usize);
        words = rest;
        (scalar, own)
    });
    let mut text = String::new();
    while let Some((before, after)) = format.split_once('%') {
        text += before;
        if let Some(rest) = after.strip_prefix('%') {
            text.push('%');
            format = rest;
            continue;
        }
        let filled = placeholder(after).and_then(|found| Some((found, values.next()?)));
        format = match filled {
            Some(((options, letter, rest), (scalar, words))) => {
                text += &value(options, letter, scalar, words);
                rest
            }
            None => {
                text.push('%');
                after
            }
        };
    }
    text += format.trim_end_matches('\n');
    for (scalar, words) in values {
        text += &format!(" {}", value("", 'd', scalar, words));
    }
    text
}

/// The flags, width and precision, the letter, and the text that follows.
fn placeholder(text: &str) -> Option<(&str, char, &str)> {
    let rest = text.trim_start_matches(['-', '+', '#', ' ']);
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let options = &text[..text.len() - rest.len()];
    let is_huge = (options.split(|c: char| !c.is_ascii_digit()))
        .any(|digits| digits.trim_start_matches('0').len() > MAX_DIGITS);
    let mut sizes = ["v2", "v3", "v4"].into_iter();
    let rest = sizes
        .find_map(|size| rest.strip_prefix(size))
        .unwrap_or(rest);
    let rest = rest.trim_start_matches('l');
    let letter = rest
        .chars()
        .next()
        .filter(|c| "diuoxXaAeEfFgG".contains(*c))?;
    Some((if is_huge { "" } else { options }, letter, &rest[1..]))
}

fn value(options: &str, letter: char, scalar: Scalar, words: &[u32]) -> String {
    let components = words.chunks(words_of(scalar) as usize).map(|words| {
        let bits = (words.iter().rev()).fold(0, |high, low| high << 32 | u64::from(*low));
        let with = |letter: char, argument: Arg| {
            let (pattern, mut text) = (format!("%{options}{letter}"), String::new());
            printf_c_locale(&mut text, pattern.as_str(), &mut [argument]).map_or(pattern, |_| text)
        };
        let float = |float: f64| match letter {
            _ if float.is_nan() => "nan".into(),
            'e' | 'E' | 'f' | 'F' | 'g' | 'G' => with(letter, float.to_arg()),
            _ => with('f', float.to_arg()),
        };
        match scalar {
            Scalar::Double => float(f64::from_bits(bits)),
            _ if scalar.is_float() => float(f32::from_bits(words[0]).into()),
            _ if "oxX".contains(letter) => with(letter, bits.to_arg()),
            Scalar::Int64 => with('d', bits.cast_signed().to_arg()),
            _ if scalar.is_signed() => with('d', words[0].cast_signed().to_arg()),
            _ => with('u', bits.to_arg()),
        }
    });
    components.collect::<Vec<_>>().join(", ")
}
