use compute_nodes_cpu::{Binding, Bytes, Dispatch, InstructionSet, Pool, Program, RunError};
use compute_nodes_shader::{GlslOptions, Module, compile_glsl};

pub fn spirv(source: &str) -> Vec<u8> {
    let source = format!("#version 450\n{source}");
    compile_glsl(&source, &GlslOptions::default())
        .unwrap_or_else(|error| panic!("{error}\n{source}"))
}

pub fn module(source: &str) -> Module {
    Module::parse(&spirv(source)).unwrap()
}

pub fn program(source: &str) -> Program {
    Program::compile(&module(source)).unwrap_or_else(|error| panic!("{error}\n{source}"))
}

pub fn checked_program(source: &str) -> Program {
    let checks = compute_nodes_runtime::Checks {
        bounds: true,
        values: false,
    };
    Program::compile_for(&module(source), InstructionSet::detect(), checks).unwrap()
}

/// The shader, compiled for the portable instruction set and for this processor's best.
pub fn programs(source: &str) -> [Program; 2] {
    let module = module(source);
    [InstructionSet::Portable, InstructionSet::detect()]
        .map(|set| Program::compile_for(&module, set, Default::default()).unwrap())
}

pub fn groups(groups: [u32; 3]) -> Dispatch<'static> {
    Dispatch {
        groups,
        group_count: groups,
        ..Dispatch::default()
    }
}

pub fn writable<T: bytemuck::Pod>(values: &mut [T]) -> Bytes<'_> {
    Bytes::writable(bytemuck::cast_slice_mut(values))
}

pub fn run_bound(
    program: &Program,
    dispatch: Dispatch,
    bindings: &[Binding],
) -> Result<(), RunError> {
    program.run(
        &Pool::new(1),
        &Dispatch {
            bindings,
            ..dispatch
        },
        &|| false,
    )
}

pub fn run_on(
    pool: &Pool,
    program: &Program,
    dispatch: Dispatch,
    buffers: &mut [Vec<u32>],
) -> Result<(), RunError> {
    let bindings: Vec<_> = buffers
        .iter_mut()
        .map(|words| Binding::Buffer(writable(words)))
        .collect();
    program.run(
        pool,
        &Dispatch {
            bindings: &bindings,
            ..dispatch
        },
        &|| false,
    )
}

/// Runs a shader on both instruction sets, which must agree, and gives its buffers back.
pub fn run<const N: usize>(
    source: &str,
    dispatch: Dispatch,
    buffers: [Vec<u32>; N],
) -> [Vec<u32>; N] {
    let [portable, best] = programs(source).map(|program| {
        let mut buffers = buffers.clone();
        run_on(&Pool::new(1), &program, dispatch, &mut buffers).unwrap();
        buffers
    });
    assert_eq!(portable, best, "the instruction sets disagree");
    best
}

/// What `count` invocations of one workgroup leave in `r`, given their index `i`.
pub fn outputs(count: u32, declarations: &str, body: &str) -> Vec<u32> {
    let source = format!(
        "{declarations}
        layout(local_size_x = {count}) in;
        layout(binding = 0) buffer Out {{ uint results[]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x, r = 0u;
            {body}
            results[i] = r;
        }}"
    );
    let [results] = run(&source, groups([1; 3]), [vec![0; count as usize]]);
    results
}

#[track_caller]
pub fn assert_outputs(count: u32, declarations: &str, body: &str, expected: impl Fn(u32) -> u32) {
    assert_eq!(
        outputs(count, declarations, body),
        (0..count).map(expected).collect::<Vec<_>>(),
        "{body}"
    );
}

pub fn bits(floats: impl IntoIterator<Item = f32>) -> Vec<u32> {
    floats.into_iter().map(f32::to_bits).collect()
}

pub fn floats(words: &[u32]) -> Vec<f32> {
    words.iter().copied().map(f32::from_bits).collect()
}

/// A seeded linear congruential generator.
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u32 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 32) as u32
    }

    pub fn below(&mut self, end: usize) -> usize {
        ((u64::from(self.word()) * end as u64) >> 32) as usize
    }

    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * (self.word() as f32 / 4_294_967_296.0)
    }
}
