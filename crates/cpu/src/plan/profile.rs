//! Timing each kernel of the plans that a closure runs.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tritonia_ir::dim::expr::Expr;
use tritonia_ir::graph::{ConvPart, Op, Type};
use tritonia_ir::{Replaced, Result};
use tritonia_kernels::{ConvMethod, Kernel, Outcome, Reads, Team, Writes, conv_method};

use super::kernels::conv_shape;
use super::{FusedLoop, Instruction, InstructionKind, Plan};

/// The kernels that ran inside [`profile`], in the order of their plans. Print it.
///
/// The kernels of a tiled stage or a loop are indented under it. Their times add up over threads,
/// so their rates are those of one thread. A kernel outside any stage says what kept it out.
#[derive(Debug, Default)]
pub struct Profile {
    rows: Vec<Arc<Row>>,
    /// By the address of the instruction, and the label.
    positions: FxHashMap<(usize, String), usize>,
    depth: usize,
    elapsed: Duration,
}

#[derive(Debug, Default)]
struct Row {
    label: String,
    flops: f64,
    calls: AtomicU64,
    nanoseconds: AtomicU64,
}

thread_local! {
    static ACTIVE: RefCell<Option<Profile>> = const { RefCell::new(None) };
}

/// Runs `body`, and times each kernel of the tensor work that it starts on this thread.
///
/// Run a step once beforehand, to leave compilation out, and several times inside.
pub fn profile(body: impl FnOnce() -> Result<()>) -> Result<Profile> {
    let active = Replaced::new(&ACTIVE, Some(Profile::default()));
    let start = Instant::now();
    body()?;
    Ok(Profile { elapsed: start.elapsed(), ..active.finish() })
}

impl Profile {
    /// The additions and multiplications in all the matrix products and convolutions that ran.
    pub fn flops(&self) -> f64 {
        self.rows
            .iter()
            .map(|row| row.flops * row.calls.load(Relaxed) as f64)
            .fold(0.0, |sum, x| sum + x)
    }

    fn row(&mut self, address: usize, label: String, flops: f64) -> Arc<Row> {
        let position = *self.positions.entry((address, label.clone())).or_insert(self.rows.len());
        if position == self.rows.len() {
            self.rows.push(Arc::new(Row { label, flops, ..Row::default() }));
        }
        Arc::clone(&self.rows[position])
    }
}

pub(crate) fn is_active() -> bool {
    ACTIVE.with_borrow(Option::is_some)
}

/// Runs `body`, which a profile shows as one row, without the kernels that it binds.
pub(crate) fn as_one_kernel<T>(label: &'static str, body: impl FnOnce() -> T) -> T {
    if !is_active() {
        return body();
    }
    let (paused, start) = (Replaced::new(&ACTIVE, None), Instant::now());
    let result = body();
    let nanoseconds = start.elapsed().as_nanos() as u64;
    drop(paused);
    if let Some(row) =
        ACTIVE.with_borrow_mut(|it| it.as_mut().map(|it| it.row(0, label.into(), 0.0)))
    {
        row.calls.fetch_add(1, Relaxed);
        row.nanoseconds.fetch_add(nanoseconds, Relaxed);
    }
    result
}

/// The kernel that `build` gives, with a stopwatch around it if a profile is being taken.
pub(super) fn timed(
    plan: &Plan,
    instruction: &Instruction,
    sizes: &[usize],
    build: impl FnOnce() -> Box<dyn Kernel>,
) -> Box<dyn Kernel> {
    let enter = |profile: &mut Profile| {
        let (label, flops) = describe(plan, instruction, sizes);
        let label = "  ".repeat(profile.depth) + &label;
        profile.depth += 1;
        profile.row(std::ptr::from_ref(instruction).addr(), label, flops)
    };
    let Some(row) = ACTIVE.with_borrow_mut(|active| active.as_mut().map(enter)) else {
        return build();
    };
    let kernel = build();
    ACTIVE.with_borrow_mut(|active| active.as_mut().map(|profile| profile.depth -= 1));
    Box::new(Timed { kernel, row })
}

/// A label, and the arithmetic operations of one call where they are worth counting.
fn describe(plan: &Plan, instruction: &Instruction, sizes: &[usize]) -> (String, f64) {
    let (operands, result) = (&instruction.operands, &plan.slots[instruction.results[0]].ty);
    let count = |ty: &Type| ty.count().at(sizes) as f64;
    let shape = |ty: &Type| format!("{:?}", ty.shape_at(sizes));
    let (name, flops) = match &instruction.kind {
        InstructionKind::Copy => ("copy".into(), 0.0),
        InstructionKind::Fused(FusedLoop { op, .. }) => {
            let size =
                operands.first().filter(|_| op.outputs.is_empty()).map_or(result, |it| &it.ty);
            let counts = [
                (operands.len() - op.tables.len(), "in"),
                (op.outputs.len(), "out"),
                (op.tables.len(), "looked up"),
                (op.reductions.len(), "reduced"),
            ];
            let counts = counts.iter().filter(|(count, _)| *count > 0);
            let counts: String = counts.map(|(count, what)| format!(", {count} {what}")).collect();
            return (format!("fused {} {} steps{counts}", shape(size), op.steps.len()), 0.0);
        }
        InstructionKind::Nested(Op::Tiled(tiled), _) => {
            let rows = tiled.count.at(sizes);
            let label = match (&tiled.within_row, &tiled.count.expr) {
                (Some((_, queries)), _) => {
                    format!("{rows} heads with {} queries", queries.at(sizes))
                }
                (None, Expr::Symbol(_)) => format!("{rows} rows in all"),
                (None, _) => format!("{rows} rows in all, from several axes"),
            };
            return (format!("tiles of {label}"), 0.0);
        }
        InstructionKind::Nested(..) => return ("loop".into(), 0.0),
        InstructionKind::SplitLoop(split) => return (split.label(sizes), 0.0),
        InstructionKind::Primitive(Op::MatMul) => {
            let terms = operands[0].ty.shape_at(sizes).last().map_or(0.0, |&terms| terms as f64);
            ("matmul".into(), 2.0 * count(result) * terms)
        }
        InstructionKind::Primitive(Op::Conv(part, spec)) => {
            let (name, weights, output) = match part {
                ConvPart::Output => ("conv", &operands[1].ty, result),
                ConvPart::Input => ("conv by input", &operands[1].ty, &operands[0].ty),
                ConvPart::Weight => ("conv by weights", result, &operands[1].ty),
            };
            let shape = conv_shape(*part, spec, operands, &result.shape_at(sizes), sizes);
            let method = match conv_method(plan.isa, result.dtype.element_type(), *part, &shape) {
                ConvMethod::Direct => "",
                ConvMethod::Depthwise => " (depthwise)",
                ConvMethod::Winograd => " (Winograd)",
            };
            (format!("{name}{method}"), 2.0 * count(output) * count(&weights.item()))
        }
        InstructionKind::Primitive(op) => {
            let shown = format!("{op:?}").to_lowercase().replace("linalg(", "");
            (shown.chars().take_while(char::is_ascii_alphabetic).collect::<String>(), 0.0)
        }
    };
    let operands: Vec<_> = operands.iter().take(2).map(|operand| shape(&operand.ty)).collect();
    let obstacle =
        instruction.obstacle.map(|why| format!("  (not tiled: {why})")).unwrap_or_default();
    (format!("{name} {} -> {}{obstacle}", operands.join(" "), shape(result)), flops)
}

struct Timed {
    kernel: Box<dyn Kernel>,
    row: Arc<Row>,
}

impl Kernel for Timed {
    fn scratch_bytes(&self, threads: usize) -> usize {
        self.kernel.scratch_bytes(threads)
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        let start = Instant::now();
        let outcome = self.kernel.run(inputs, outputs, scratch, team);
        self.row.nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        self.row.calls.fetch_add(1, Relaxed);
        outcome
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:>10} {:>8} {:>8}  kernel", "ms", "calls", "GFLOP/s")?;
        for row in &self.rows {
            let (calls, nanoseconds) =
                (row.calls.load(Relaxed), row.nanoseconds.load(Relaxed) as f64);
            let rate =
                (row.flops > 0.0).then(|| format!("{:.1}", row.flops * calls as f64 / nanoseconds));
            writeln!(
                f,
                "{:>10.3} {calls:>8} {:>8}  {}",
                nanoseconds / 1e6,
                rate.unwrap_or_default(),
                row.label
            )?;
        }
        write!(
            f,
            "{:>10.3} {:>17}  in all, with recording and binding",
            self.elapsed.as_secs_f64() * 1e3,
            ""
        )
    }
}
