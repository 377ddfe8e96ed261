//! The isosurface on the CPU backend with one thread, beside the `fast-surface-nets` crate.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use compute_nodes_cpu::{CpuExecutor, LIMITS};
use compute_nodes_runtime::data::{Data, Layout};
use compute_nodes_runtime::library::{
    Algorithm, Isosurface, Lattice, Missing, Recipe, SurfaceSettings,
};
use compute_nodes_runtime::{
    Bytecode, Executable, Fault, Flush, JobOptions, Lane, Operation, Part, Platform, Preview,
    Program, Runtime, Shapes, Workspace, serve,
};
use compute_nodes_shader::{Scalar, Type};
use fast_surface_nets::ndshape::{ConstShape, ConstShape3u32};
use fast_surface_nets::{SurfaceNetsBuffer, surface_nets};

const SIDE: u32 = 33;
type Chunk = ConstShape3u32<SIDE, SIDE, SIDE>;
const ROUNDS: usize = 201;

struct OneThread;

impl Platform for OneThread {
    fn run_frame(&self, _: Flush) {}

    fn spawn_worker(&self, lane: Lane, runtime: Arc<Runtime>) -> JoinHandle<()> {
        std::thread::spawn(move || drop(serve(&runtime, lane, || Ok(CpuExecutor::new(|| 1)))))
    }

    fn compile(&self, program: &Program, code: &Bytecode) -> Result<Executable, Fault> {
        compute_nodes_cpu::compile(program, code)
    }
}

/// The operations of a run that finds its outputs fitted.
fn record(
    runtime: &Arc<Runtime>,
    workspace: &Workspace,
    surface: &Isosurface,
) -> Result<Vec<Operation>, Fault> {
    loop {
        let mut preview = Preview::new(runtime, runtime.devices());
        let mut composed = Recipe::compose(
            &mut preview,
            workspace,
            (&"surface".into(), Lane::Cpu.into()),
            |recipe| surface.compose(recipe),
        )?;
        for missing in &composed.missing {
            if let Missing::Scratch(name) = missing {
                workspace.add_scratch(runtime, name.clone(), name);
            }
        }
        if composed.missing.is_empty() {
            (composed
                .operations
                .iter_mut()
                .filter_map(Operation::call_mut))
            .try_for_each(|call| workspace.link(runtime, call))?;
            if !composed
                .operations
                .iter()
                .any(|operation| matches!(operation, Operation::Reshape(..)))
            {
                return Ok(composed.operations);
            }
            run(runtime, &composed.operations)?;
        }
    }
}

fn run(runtime: &Arc<Runtime>, operations: &[Operation]) -> Result<(), Fault> {
    let job = runtime.change(|state| {
        state.begin(JobOptions::default()).map(|mut encoder| {
            let encoded = encoder.encode(operations);
            encoder.finish(encoded)
        })
    })?;
    runtime.wait(&job, false)?;
    job.fault().cloned().map_or(Ok(()), Err)
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn race(runtime: &Arc<Runtime>, name: &str, function: fn([f32; 3]) -> f32) -> Result<(), Fault> {
    let samples: Vec<f32> = (0..Chunk::SIZE)
        .map(|index| function(Chunk::delinearize(index).map(|x| x as f32 - 16.0)))
        .collect();
    let field = runtime.change(|state| {
        state.new_typed_buffer(
            "field",
            Arc::new(Layout::array(Type::Scalar(Scalar::Float))),
            0,
        )
    });
    runtime
        .change(|state| state.write(field.id(), &Data::Bytes(bytemuck::cast_slice(&samples)), 0))?;
    let (outputs, workspace) = (
        runtime.change(|state| Isosurface::new_outputs(state)),
        Workspace::default(),
    );
    let lattice = Lattice {
        size: [SIDE; 3],
        is_3d: true,
        origin: [0.0; 3],
        step: 1.0,
    };
    let surface = Isosurface {
        settings: SurfaceSettings {
            lattice,
            level: 0.0,
            margin: 0,
            max_triangles: 1 << 20,
        },
        field: field.id(),
        outputs: outputs.each_ref().map(|[buffer, _]| buffer.id()),
    };
    let (operations, mut theirs) = (
        record(runtime, &workspace, &surface)?,
        SurfaceNetsBuffer::default(),
    );
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        times[0].push(seconds(|| {
            run(runtime, &operations).expect("it has run before")
        }));
        times[1].push(seconds(|| {
            surface_nets(&samples, &Chunk {}, [0; 3], [SIDE - 1; 3], &mut theirs)
        }));
    }
    let counter = runtime
        .counter_of(surface.outputs[2])
        .expect("an output has a counter");
    let (job, reading) = runtime.change(|state| state.submit_read(counter, Part::BYTES))?;
    runtime.wait(&job, false)?;
    let triangles = [reading.word()? as usize / 3, theirs.indices.len() / 3];
    let [own, rival] = [0, 1].map(|side| {
        times[side].sort_by(f64::total_cmp);
        triangles[side] as f64 / times[side][ROUNDS / 2]
    });
    println!(
        "meshing {name}: {} triangles at {:.1} million a second, {:.2}x fast-surface-nets (target: at least 0.5x)",
        triangles[0],
        own / 1e6,
        own / rival
    );
    Ok(())
}

fn main() -> Result<(), Fault> {
    let no_device = || Err("there is no device".into());
    let runtime = Runtime::new([no_device(), no_device(), Ok(LIMITS)], Box::new(OneThread));
    race(&runtime, "a ball", |[x, y, z]| {
        (x * x + y * y + z * z).sqrt() - 14.5
    })?;
    race(&runtime, "a gyroid", |at| {
        let [x, y, z] = at.map(|x| x * 0.4);
        x.sin() * y.cos() + y.sin() * z.cos() + z.sin() * x.cos()
    })?;
    runtime.stop();
    Ok(())
}
