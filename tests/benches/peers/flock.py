"""The step of shaders/library/flock.glsl in Taichi, in a world that does not wrap.

It builds a grid by counting, copies the boids into cell order, and walks three rows of cells.

Arguments: a file of boids as floats, the world's width and height, the radius and the threads.
For each line read, it takes one step and prints its milliseconds. The line "save" writes the moved
boids over the file instead.
"""

import sys
import time

import numpy as np
import taichi as ti

PATH = sys.argv[1]
WIDTH, HEIGHT, RADIUS = map(float, sys.argv[2:5])
ti.init(arch=ti.cpu, cpu_max_num_threads=int(sys.argv[5]), offline_cache=False)

START = np.fromfile(PATH, dtype=np.float32).reshape(-1, 4)
COUNT = len(START)
COLUMNS, ROWS = int(WIDTH // RADIUS), int(HEIGHT // RADIUS)
WORLD = ti.math.vec2(WIDTH, HEIGHT)

boids = ti.Vector.field(4, ti.f32, COUNT)
moved = ti.Vector.field(4, ti.f32, COUNT)
starts = ti.field(ti.i32, COLUMNS * ROWS + 1)
arrivals = ti.field(ti.i32, COUNT)
order = ti.field(ti.i32, COUNT)
ordered = ti.Vector.field(4, ti.f32, COUNT)
boids.from_numpy(START)


@ti.func
def cell_of(position):
    cells = ti.math.ivec2(COLUMNS, ROWS)
    return ti.min(int(position * (cells / WORLD)), cells - 1)


@ti.kernel
def step():
    for cell in starts:
        starts[cell] = 0
    for me in boids:
        at = cell_of(boids[me].xy)
        arrivals[me] = ti.atomic_add(starts[at.y * COLUMNS + at.x + 1], 1)
    ti.loop_config(serialize=True)
    for cell in range(COLUMNS * ROWS):
        starts[cell + 1] += starts[cell]
    for me in boids:
        at = cell_of(boids[me].xy)
        slot = starts[at.y * COLUMNS + at.x] + arrivals[me]
        order[slot] = me
        ordered[slot] = boids[me]
    for slot in order:
        position, velocity = ordered[slot].xy, ordered[slot].zw
        at = cell_of(position)
        center, heading, away = ti.math.vec2(0), ti.math.vec2(0), ti.math.vec2(0)
        count = 0.0
        left, right = ti.max(at.x - 1, 0), ti.min(at.x + 2, COLUMNS)
        for row in range(ti.max(at.y - 1, 0), ti.min(at.y + 2, ROWS)):
            for entry in range(starts[row * COLUMNS + left], starts[row * COLUMNS + right]):
                other = ordered[entry]
                offset = other.xy - position
                if offset.dot(offset) < RADIUS * RADIUS:
                    center += offset
                    heading += other.zw
                    away -= offset * ti.max(0.0, 1.0 - offset.dot(offset) / 256.0)
                    count += 1.0
        velocity += 0.05 * (center / count + heading / count - velocity + away)
        moved[order[slot]] = ti.math.vec4(ti.math.mod(position + velocity / 60.0, WORLD), velocity)


for line in sys.stdin:
    began = time.perf_counter()
    if line.strip() == "save":
        moved.to_numpy().tofile(PATH)
    else:
        step()
        ti.sync()
    print("ms", (time.perf_counter() - began) * 1000.0, flush=True)
