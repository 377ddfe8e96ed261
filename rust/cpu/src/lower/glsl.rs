//! GLSL.std.450, GLSL's built-in functions.

use std::f32::consts::{LN_2, PI};

use rspirv::dr::Instruction;
use spirv::GlslStd450Op as Glsl;

use super::Lowering;
use super::matrices::dot;
use super::operands::Operands;
use crate::error::{Result, feature};
use crate::ir::{Builder, Value};
use crate::ops::Alu::*;

/// The set and the function's number come before its arguments.
const FIRST: usize = 2;

impl Lowering<'_> {
    pub(super) fn extended(&mut self, i: &Instruction) -> Result<()> {
        match *self
            .declared
            .instruction_sets
            .get(&i.id(0)?)
            .ok_or_else(|| i.invalid())?
        {
            "GLSL.std.450" => {
                let function = Glsl::from_u32(i.number(1)?).ok_or_else(|| i.invalid())?;
                let parts = self.glsl(i, function)?;
                self.define(i, parts)
            }
            set if set.starts_with("NonSemantic.") => Ok(()),
            set => Err(feature(format!("the instruction set {set}"))),
        }
    }

    fn glsl(&mut self, i: &Instruction, function: Glsl) -> Result<Vec<Value>> {
        let b = self.b;
        let of = |f: &dyn Fn(Value) -> Value| self.each(i, FIRST, |[x]| f(x));
        let unary = |alu| of(&|x| b.op(alu, [x]));
        let binary = |alu| self.each(i, FIRST, |args: [_; 2]| b.op(alu, args));
        let ternary = |alu| self.each(i, FIRST, |args: [_; 3]| b.op(alu, args));
        match function {
            Glsl::Round | Glsl::RoundEven => unary(RoundEven),
            Glsl::Trunc => unary(Trunc),
            Glsl::Floor => unary(Floor),
            Glsl::Ceil => unary(Ceil),
            Glsl::Fract => unary(Fract),
            Glsl::FAbs => unary(FAbs),
            Glsl::SAbs => unary(SAbs),
            Glsl::FSign => unary(FSign),
            Glsl::SSign => of(&|x| b.op(SClamp, [x, b.word(u32::MAX), b.word(1)])),
            Glsl::FMin | Glsl::NMin => binary(FMin),
            Glsl::FMax | Glsl::NMax => binary(FMax),
            Glsl::UMin => binary(UMin),
            Glsl::UMax => binary(UMax),
            Glsl::SMin => binary(SMin),
            Glsl::SMax => binary(SMax),
            Glsl::FClamp | Glsl::NClamp => ternary(FClamp),
            Glsl::SClamp => ternary(SClamp),
            Glsl::UClamp => self.each(i, FIRST, |[x, low, high]| {
                b.op(UMin, [b.op(UMax, [x, low]), high])
            }),
            Glsl::FMix => ternary(FMix),
            Glsl::Fma => ternary(FMulAdd),
            Glsl::Step => self.each(i, FIRST, |[edge, x]| {
                let step = b.op(Select, [b.op(FLess, [x, edge]), b.float(0.0), b.float(1.0)]);
                like(b, step, x)
            }),
            Glsl::SmoothStep => self.each(i, FIRST, |[low, high, x]| {
                let t = b.op(FDiv, [b.op(FSub, [x, low]), b.op(FSub, [high, low])]);
                let t = b.op(FClamp, [t, b.float(0.0), b.float(1.0)]);
                b.op(
                    FMul,
                    [
                        b.op(FMul, [t, t]),
                        b.op(FMulAdd, [t, b.float(-2.0), b.float(3.0)]),
                    ],
                )
            }),
            Glsl::Ldexp => binary(Ldexp),
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => {
                let (first, second) = match function {
                    Glsl::Modf | Glsl::ModfStruct => {
                        (of(&|x| b.op(FSub, [x, b.op(Trunc, [x])]))?, unary(Trunc)?)
                    }
                    _ => (unary(Significand)?, unary(Exponent)?),
                };
                if matches!(function, Glsl::ModfStruct | Glsl::FrexpStruct) {
                    return Ok([first, second].concat());
                }
                self.store(&self.pointer(i.id(FIRST + 1)?)?, &second)?;
                Ok(first)
            }
            Glsl::FindILsb => unary(LowestBit),
            Glsl::FindUMsb => unary(HighestBit),
            Glsl::FindSMsb => {
                of(&|x| b.op(HighestBit, [b.op(Xor, [x, b.op(SShr, [x, b.word(31)])])]))
            }

            Glsl::Radians => of(&|x| scaled(b, x, PI / 180.0)),
            Glsl::Degrees => of(&|x| scaled(b, x, 180.0 / PI)),
            Glsl::Sin => unary(Sin),
            Glsl::Cos => unary(Cos),
            Glsl::Tan => of(&|x| b.op(FDiv, [b.op(Sin, [x]), b.op(Cos, [x])])),
            Glsl::Asin => of(&|x| b.op(Atan2, [x, other_leg(b, x)])),
            Glsl::Acos => of(&|x| b.op(Atan2, [other_leg(b, x), x])),
            Glsl::Atan => of(&|x| b.op(Atan2, [x, b.float(1.0)])),
            Glsl::Atan2 => binary(Atan2),
            Glsl::Sinh | Glsl::Cosh | Glsl::Tanh | Glsl::Asinh | Glsl::Acosh | Glsl::Atanh => {
                of(&|x| hyperbolic(b, function, x))
            }
            Glsl::Exp => unary(Exp),
            Glsl::Exp2 => unary(Exp2),
            Glsl::Log => of(&|x| ln(b, x)),
            Glsl::Log2 => unary(Log2),
            Glsl::Pow => self.each(i, FIRST, |[x, y]| power(b, x, y)),
            Glsl::Sqrt => unary(Sqrt),
            Glsl::InverseSqrt => unary(InverseSqrt),

            Glsl::Determinant => Ok(vec![self.square_matrix(i, FIRST)?.determinant(b)]),
            Glsl::MatrixInverse => Ok(self.square_matrix(i, FIRST)?.inverse(b)),
            Glsl::Length => Ok(vec![length(b, &self.parts(i, FIRST)?)]),
            Glsl::Distance => Ok(vec![length(b, &binary(FSub)?)]),
            Glsl::Normalize => {
                let v = self.parts(i, FIRST)?;
                let scale = b.op(InverseSqrt, [dot(b, &v, &v)]);
                of(&|x| b.op(FMul, [x, scale]))
            }
            Glsl::Cross => {
                let (u, v) = (self.vector::<3>(i, FIRST)?, self.vector::<3>(i, FIRST + 1)?);
                // Were one product fused and not the other, parallel vectors would not give zero.
                let term = |m: usize, n: usize| b.op(PreciseMul, [u[m % 3], v[n % 3]]);
                Ok((0..3)
                    .map(|n| b.op(FSub, [term(n + 1, n + 2), term(n + 2, n + 1)]))
                    .collect())
            }
            Glsl::FaceForward => {
                let along = dot(b, &self.parts(i, FIRST + 1)?, &self.parts(i, FIRST + 2)?);
                let faces = b.op(FLess, [along, b.float(0.0)]);
                of(&|n| b.op(Select, [faces, n, b.op(FNegate, [n])]))
            }
            Glsl::Reflect => {
                let along = dot(b, &self.parts(i, FIRST)?, &self.parts(i, FIRST + 1)?);
                self.each(i, FIRST, |[ray, n]| {
                    b.op(FMulAdd, [scaled(b, along, -2.0), n, ray])
                })
            }
            Glsl::Refract => {
                let along = dot(b, &self.parts(i, FIRST)?, &self.parts(i, FIRST + 1)?);
                let eta = self.scalar(i, FIRST + 2)?;
                let complement = |x, y| b.op(FSub, [b.float(1.0), b.op(FMul, [x, y])]);
                let k = complement(b.op(FMul, [eta, eta]), complement(along, along));
                let bend = b.op(FMulAdd, [eta, along, b.op(Sqrt, [k])]);
                self.each(i, FIRST, |[ray, n]| {
                    let bent = b.op(FSub, [b.op(FMul, [eta, ray]), b.op(FMul, [bend, n])]);
                    b.op(Select, [b.op(FLess, [k, b.float(0.0)]), b.float(0.0), bent])
                })
            }

            Glsl::PackUnorm4x8 => Ok(pack(b, self.vector::<4>(i, FIRST)?, |x| {
                quantise(b, x, 0.0, 255.0)
            })),
            Glsl::PackSnorm4x8 => Ok(pack(b, self.vector::<4>(i, FIRST)?, |x| {
                quantise(b, x, -1.0, 127.0)
            })),
            Glsl::PackUnorm2x16 => Ok(pack(b, self.vector::<2>(i, FIRST)?, |x| {
                quantise(b, x, 0.0, 65535.0)
            })),
            Glsl::PackSnorm2x16 => Ok(pack(b, self.vector::<2>(i, FIRST)?, |x| {
                quantise(b, x, -1.0, 32767.0)
            })),
            Glsl::PackHalf2x16 => Ok(pack(b, self.vector::<2>(i, FIRST)?, |x| b.op(FToHalf, [x]))),
            Glsl::UnpackUnorm4x8 => Ok(unpack(b, self.scalar(i, FIRST)?, 8, false)),
            Glsl::UnpackSnorm4x8 => Ok(unpack(b, self.scalar(i, FIRST)?, 8, true)),
            Glsl::UnpackUnorm2x16 => Ok(unpack(b, self.scalar(i, FIRST)?, 16, false)),
            Glsl::UnpackSnorm2x16 => Ok(unpack(b, self.scalar(i, FIRST)?, 16, true)),
            Glsl::UnpackHalf2x16 => {
                let word = self.scalar(i, FIRST)?;
                Ok([0, 16]
                    .map(|shift| b.op(HalfToF, [b.op(UShr, [word, b.word(shift)])]))
                    .to_vec())
            }
            Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32 => self
                .result_type(i)?
                .assemble(b, &b.words(&self.parts(i, FIRST)?)),
            Glsl::IMix
            | Glsl::InterpolateAtCentroid
            | Glsl::InterpolateAtSample
            | Glsl::InterpolateAtOffset => Err(feature(format!(
                "the function {function:?}, which compute shaders do not have"
            ))),
        }
    }
}

/// The float `x`, widened if `model` is a double.
fn like(b: &Builder, x: Value, model: Value) -> Value {
    match b.halves(model) {
        Some(_) => b.double_op(crate::ops::Double::FromFloat, &[x]),
        None => x,
    }
}

fn scaled(b: &Builder, x: Value, factor: f32) -> Value {
    b.op(FMul, [x, b.float(factor)])
}

fn ln(b: &Builder, x: Value) -> Value {
    scaled(b, b.op(Log2, [x]), LN_2)
}

pub fn length(b: &Builder, v: &[Value]) -> Value {
    match v {
        &[x] => b.op(FAbs, [x]),
        _ => b.op(Sqrt, [dot(b, v, v)]),
    }
}

/// `sqrt(1 - x * x)`, in a form that keeps its precision near 1.
fn other_leg(b: &Builder, x: Value) -> Value {
    let one = b.float(1.0);
    b.op(
        Sqrt,
        [b.op(FMul, [b.op(FSub, [one, x]), b.op(FAdd, [one, x])])],
    )
}

fn power(b: &Builder, x: Value, y: Value) -> Value {
    match b.bits(y).map(f32::from_bits) {
        // Drivers multiply these out too, and shaders rely on that for a negative `x`.
        Some(n @ (1.0 | 2.0 | 3.0 | 4.0)) => b.fold(FMul, (0..n as u32).map(|_| x)),
        _ => b.op(Exp2, [b.op(FMul, [y, b.op(Log2, [x])])]),
    }
}

fn hyperbolic(b: &Builder, function: Glsl, x: Value) -> Value {
    let one = b.float(1.0);
    let exp = |factor: f32, x| b.op(Exp, [scaled(b, x, factor)]);
    let log_of_root_sum = |x, square_offset: f32| {
        let root = b.op(Sqrt, [b.op(FMulAdd, [x, x, b.float(square_offset)])]);
        ln(b, b.op(FAdd, [x, root]))
    };
    let with_sign = |magnitude| b.op(Xor, [magnitude, b.op(And, [x, b.float(-0.0)])]);
    match function {
        Glsl::Sinh => scaled(b, b.op(FSub, [exp(1.0, x), exp(-1.0, x)]), 0.5),
        Glsl::Cosh => scaled(b, b.op(FAdd, [exp(1.0, x), exp(-1.0, x)]), 0.5),
        Glsl::Tanh => {
            let e = exp(-2.0, b.op(FAbs, [x]));
            with_sign(b.op(FDiv, [b.op(FSub, [one, e]), b.op(FAdd, [one, e])]))
        }
        Glsl::Asinh => with_sign(log_of_root_sum(b.op(FAbs, [x]), 1.0)),
        Glsl::Acosh => log_of_root_sum(x, -1.0),
        _ => scaled(
            b,
            ln(b, b.op(FDiv, [b.op(FAdd, [one, x]), b.op(FSub, [one, x])])),
            0.5,
        ),
    }
}

fn quantise(b: &Builder, x: Value, lowest: f32, steps: f32) -> Value {
    let clamped = b.op(FClamp, [x, b.float(lowest), b.float(1.0)]);
    b.op(FToS, [b.op(RoundEven, [scaled(b, clamped, steps)])])
}

fn pack<const N: usize>(
    b: &Builder,
    values: [Value; N],
    bits: impl Fn(Value) -> Value,
) -> Vec<Value> {
    let width = 32 / N as u32;
    let field = |(n, x): (u32, Value)| {
        b.op(
            Shl,
            [
                b.op(And, [bits(x), b.word((1 << width) - 1)]),
                b.word(n * width),
            ],
        )
    };
    vec![b.fold(Xor, (0..).zip(values).map(field))]
}

fn unpack(b: &Builder, word: Value, width: u32, signed: bool) -> Vec<Value> {
    let steps = ((1u32 << (width - u32::from(signed))) - 1) as f32;
    let field = |n: u32| {
        let raised = b.op(Shl, [word, b.word(32 - (n + 1) * width)]);
        let bits = b.op(
            if signed { SShr } else { UShr },
            [raised, b.word(32 - width)],
        );
        let x = b.op(FDiv, [b.op(SToF, [bits]), b.float(steps)]);
        if signed {
            b.op(FMax, [x, b.float(-1.0)])
        } else {
            x
        }
    };
    (0..32 / width).map(field).collect()
}
