//! Cold paths, which hand one operation to the interpreter through [`Execute`](crate::abi::Execute).
//!
//! Nearly every access has one, so each is only a few stores and a call that keeps all registers. The rest is in
//! functions that the sites share.

use rustc_hash::FxHashMap;
use wavelift_ir::{Block, Stop, Value, expand};

use super::text::{Elem, I1, I32, Odds, Reg, Text, Ty};
use super::{Emitter, field};
use crate::abi::Site;

/// The size of each row of the staging area: a slice of `B64`.
pub const ROW_BYTES: i64 = 512;
/// The size of the staging area.
pub const STAGING_BYTES: i64 = 48 * ROW_BYTES;
/// Rows below this one carry a site's own operands. From it on, they are those that the interpreter sees.
const FIRST_SHARED_ROW: i64 = 26;

const PARAMETERS: &str = "ptr %context, i32 %site, i32 %first, i32 %lanes, ptr %rows";

/// The start of the definition of a cold function.
pub fn header(name: &str) -> String {
    format!("define internal preserve_allcc i1 @{name}({PARAMETERS}) noinline cold #0")
}

/// The one function that calls the interpreter, and so the only one that must save every register.
pub fn execute_function() -> String {
    let (mut out, pointer) = (Text::default(), Elem::Ptr.scalar());
    let execute = out.get(pointer, &pointer.named("%context"), field!(execute));
    out.leave_vector_mode();
    let ok = out.define(I1.scalar(), format_args!("call zeroext i1 {}({PARAMETERS})", execute.name));
    out.line(format_args!("ret {ok}"));
    format!("{} {}", header("execute"), out.finish())
}

fn call(out: &mut Text, name: &str, site: &Reg, first: &Reg, lanes: u32, rows: &Reg) -> Reg {
    out.define(
        I1.scalar(),
        format_args!("call preserve_allcc i1 @{name}(ptr %context, {site}, {first}, i32 {lanes}, {rows})"),
    )
}

/// Calls the interpreter on rows that are at these addresses.
fn call_execute(out: &mut Text, site: &Reg, first: &Reg, lanes: u32, rows: &[Reg]) -> Reg {
    let table = out.variable(Elem::Ptr.by(rows.len().max(1) as u32));
    (0..).zip(rows).for_each(|(index, row)| out.put(row, &table, 8 * index));
    call(out, "execute", site, first, lanes, &table)
}

impl Emitter<'_> {
    /// A new site for an instruction.
    pub(super) fn site(&mut self, value: Value) -> usize {
        let inst = &self.plan.function[value];
        let arguments = inst.args.iter().map(|&arg| self.plan.function[arg].ty).collect();
        let for_all_lanes = self.plan.is_for_all_lanes(value);
        self.layout.sites.push(Site::Op { op: inst.op, arguments, pc: inst.pc, overhang: 0, for_all_lanes });
        self.layout.sites.len() - 1
    }

    /// Has the interpreter execute a site for the slice, from work-item `first` on, or for that one lane if `lanes`
    /// is 0. In the shared function, `arguments` makes the operation's arguments from the `operands`.
    pub(super) fn call_out(
        &mut self,
        (site, first, lanes): (usize, &Reg, u32),
        operands: &[Reg],
        arguments: impl FnOnce(&mut Self, Vec<Reg>) -> Vec<Reg>,
        results: &[Elem],
    ) -> Vec<Reg> {
        let staging = self.memory.staging.clone();
        let mut first_result = 0;
        let name = self.outline(operands, |this, area, copies| {
            let arguments = arguments(this, copies);
            first_result = FIRST_SHARED_ROW + arguments.len() as i64;
            let rows = (FIRST_SHARED_ROW..first_result + results.len() as i64)
                .map(|row| this.out.offset(area, row * ROW_BYTES));
            let rows: Vec<_> = rows.collect();
            for (argument, row) in arguments.iter().zip(&rows) {
                let lanes =
                    if argument.ty.elem == I1 { this.out.cast("sext", argument, I32) } else { argument.clone() };
                this.out.put(&lanes, row, 0);
            }
            let parameter = |name| I32.scalar().named(name);
            call_execute(&mut this.out, &parameter("%site"), &parameter("%first"), lanes.max(1), &rows)
        });
        let ok = call(&mut self.out, &name, &I32.of(site as i64), first, lanes, &staging);
        self.out.require(&ok, self.stopped, Odds::AlmostSure);
        (first_result..)
            .zip(results)
            .map(|(row, elem)| self.out.get(elem.by(lanes), &staging, row * ROW_BYTES))
            .collect()
    }

    /// Puts operands in the staging area, and names a shared function that takes them from there. `body` gets the area
    /// and the operands, and gives whether the dispatch may go on.
    fn outline(&mut self, operands: &[Reg], body: impl FnOnce(&mut Self, &Reg, Vec<Reg>) -> Reg) -> String {
        (0..).zip(operands).for_each(|(row, operand)| self.out.put(operand, &self.memory.staging, row * ROW_BYTES));
        let (caller, area) = (std::mem::take(&mut self.out), Elem::Ptr.scalar().named("%rows"));
        let copies =
            (0..).zip(operands).map(|(row, operand)| self.out.get(operand.ty, &area, row * ROW_BYTES)).collect();
        let ok = body(self, &area, copies);
        self.out.line(format_args!("ret {ok}"));
        let (body, fresh) = (std::mem::replace(&mut self.out, caller).finish(), self.callouts.len());
        format!("callout{}", self.callouts.entry(body).or_insert(fresh))
    }

    /// Computes a compound operation by its expansion, in a shared function.
    pub(super) fn call_expansion(&mut self, value: Value, args: &[Reg]) -> Reg {
        let inst = &self.plan.function[value];
        let types: Vec<_> = inst.args.iter().map(|&arg| self.plan.function[arg].ty).collect();
        let ((function, parameters, result), ty) = (expand::definition(inst.op, &types), self.own_ty(value));
        let name = self.outline(args, |this, area, copies| {
            let mut known: FxHashMap<_, _> = parameters.into_iter().zip(copies).collect();
            for &step in &function[Block::ENTRY].insts {
                let own = |arg: &Value| match function.as_constant(*arg) {
                    Some(bits) => Elem::Int(function[*arg].ty.bits()).by(ty.lanes).of(bits as i64),
                    None => known[arg].clone(),
                };
                let args: Vec<_> = function[step].args.iter().map(own).collect();
                known.insert(
                    step,
                    this.primitive(function[step].op, &args).expect("shortcuts expand to the host's operations"),
                );
            }
            this.out.put(&known[&result], area, 0);
            I1.of(1)
        });
        call(&mut self.out, &name, &I32.of(0), &I32.of(0), 0, &self.memory.staging);
        self.out.get(ty, &self.memory.staging, 0)
    }

    /// Has the interpreter compute an elementwise operation that gives a number.
    pub(super) fn call_out_for(&mut self, value: Value, args: Vec<Reg>) -> Reg {
        let (site, Ty { elem, lanes }) = (self.site(value), self.own_ty(value));
        self.call_out((site, &I32.of(0), lanes), &args, |_, args| args, &[elem]).remove(0)
    }

    /// Has the interpreter execute an operation on the whole wave, with its rows at these addresses.
    pub(super) fn call_out_wave(&mut self, value: Value, rows: &[Reg]) {
        let (site, first) = (I32.of(self.site(value) as i64), self.first_item());
        let ok = call_execute(&mut self.out, &site, &first, self.plan.geometry.wave_size, rows);
        self.out.require(&ok, self.stopped, Odds::AlmostSure);
    }

    /// Reports that the running wave cannot go on, and ends the block.
    pub(super) fn stop(&mut self, stop: &Stop, pc: u32) {
        let (site, first) = (I32.of(self.layout.sites.len() as i64), self.first_item());
        self.layout.sites.push(Site::Stop(stop.clone(), pc));
        call_execute(&mut self.out, &site, &first, self.width, &[]);
        self.out.jump(self.stopped);
    }
}
