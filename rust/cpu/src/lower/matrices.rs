//! Products, determinants and inverses.

use rspirv::dr::Instruction;
use spirv::Op as Spv;

use super::Lowering;
use super::operands::Operands;
use super::types::Kind;
use crate::error::Result;
use crate::ir::{Builder, Value};
use crate::ops::Alu::*;

/// A list of columns, none of them empty. A vector is one column.
pub struct Matrix(Vec<Vec<Value>>);

pub fn dot(b: &Builder, x: &[Value], y: &[Value]) -> Value {
    b.fold(FAdd, x.iter().zip(y).map(|(&x, &y)| b.op(FMul, [x, y])))
}

impl Matrix {
    fn transposed(&self) -> Self {
        let row = |row: usize| self.0.iter().map(|column| column[row]).collect();
        Self((0..self.0[0].len()).map(row).collect())
    }

    fn times(&self, b: &Builder, right: &Self) -> Vec<Value> {
        let rows = self.transposed().0;
        right
            .0
            .iter()
            .flat_map(|column| rows.iter().map(|row| dot(b, row, column)))
            .collect()
    }

    fn cofactor(&self, b: &Builder, column: usize, row: usize) -> Value {
        let mut minor = self.0.clone();
        minor.remove(column);
        for column in &mut minor {
            column.remove(row);
        }
        let determinant = Self(minor).determinant(b);
        if (column + row) % 2 == 1 {
            b.op(FNegate, [determinant])
        } else {
            determinant
        }
    }

    pub fn determinant(&self, b: &Builder) -> Value {
        if self.0.len() == 1 {
            return self.0[0][0];
        }
        let cofactors: Vec<_> = (0..self.0.len())
            .map(|row| self.cofactor(b, 0, row))
            .collect();
        dot(b, &self.0[0], &cofactors)
    }

    pub fn inverse(&self, b: &Builder) -> Vec<Value> {
        let scale = b.op(FDiv, [b.float(1.0), self.determinant(b)]);
        let side = self.0.len();
        (0..side * side)
            .map(|n| b.op(FMul, [self.cofactor(b, n % side, n / side), scale]))
            .collect()
    }
}

impl Lowering<'_> {
    pub(super) fn matrix(&mut self, i: &Instruction) -> Result<bool> {
        let b = self.b;
        let operand = |n| self.columns(i, n);
        let parts = match i.class.opcode {
            Spv::Transpose => operand(0)?.transposed().0.concat(),
            Spv::MatrixTimesVector | Spv::MatrixTimesMatrix => operand(0)?.times(b, &operand(1)?),
            Spv::Dot | Spv::VectorTimesMatrix => operand(0)?.transposed().times(b, &operand(1)?),
            Spv::OuterProduct => operand(0)?.times(b, &operand(1)?.transposed()),
            _ => return Ok(false),
        };
        self.define(i, parts)?;
        Ok(true)
    }

    fn columns(&self, i: &Instruction, operand: usize) -> Result<Matrix> {
        let data = self.data(i, operand)?;
        let rows = match &data.ty.kind {
            Kind::Matrix(column, _) => column.parts,
            Kind::Vector(_, rows) => *rows,
            _ => return Err(i.invalid()),
        };
        Ok(Matrix(
            data.parts
                .chunks(rows as usize)
                .map(<[_]>::to_vec)
                .collect(),
        ))
    }

    pub(super) fn square_matrix(&self, i: &Instruction, operand: usize) -> Result<Matrix> {
        let matrix = self.columns(i, operand)?;
        if matrix.0.len() != matrix.0[0].len() {
            return Err(i.invalid());
        }
        Ok(matrix)
    }
}
