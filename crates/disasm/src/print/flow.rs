//! What control flow adds to a listing: register pressure, and the graph itself in DOT.

use gcnkit_flow::{Function, Graph, Liveness, Pressure, RegisterSet};
use gcnkit_output::Text;
use gcnkit_target::Accumulators;

use super::Printer;
use crate::Location;
use crate::program::{Content, Piece};

/// The registers in use at each instruction of a piece.
pub struct Pressures {
    graph: Graph,
    by_step: Vec<Pressure>,
    peak: Pressure,
    has_agprs: bool,
}

impl Pressures {
    /// The line that sums up the piece.
    pub fn write_peak(&self, out: &mut Vec<u8>) {
        self.write_counts(self.peak, out.text("; Most registers live at once:"));
        out.push(b'\n');
    }

    /// The counts at an offset, marked where the vector registers are at their peak.
    pub fn write(&self, offset: u64, out: &mut Vec<u8>) {
        let Some(&pressure) = self.graph.step_at(offset).and_then(|step| self.by_step.get(step))
        else {
            return;
        };
        self.write_counts(pressure, out);
        if pressure.vgprs == self.peak.vgprs && pressure.vgprs > 0 {
            out.text(" peak");
        }
    }

    fn write_counts(&self, pressure: Pressure, out: &mut Vec<u8>) {
        out.text(" sgprs ").decimal_right(pressure.sgprs, 3);
        out.text(" vgprs ").decimal_right(pressure.vgprs, 3);
        if self.has_agprs {
            out.text(" agprs ").decimal_right(pressure.agprs, 3);
        }
    }
}

impl Printer<'_, '_> {
    /// The graph of a piece of code, with offsets in its section for addresses.
    fn graph_of(&self, piece: &Piece) -> Graph {
        let isa = self.program.isa.with_wave_size(piece.wave_size);
        let function = Function::new(isa, piece.start.offset, self.program.bytes_of(piece));
        Graph::new(&Function { is_kernel: piece.is_kernel, ..function })
    }

    /// The pressures in a piece of code, if they are asked for.
    pub(super) fn pressures(&self, piece: &Piece) -> Option<Pressures> {
        let graph = self.options.live.then(|| self.graph_of(piece))?;
        let accumulators = self.program.target.processor.resources.accumulators;
        let on_return = match piece.is_kernel {
            true => RegisterSet::default(),
            false => RegisterSet::callee_saved(accumulators == Accumulators::Unified),
        };
        let by_step = Liveness::new(&graph, on_return).pressures();
        let most = |count: fn(&Pressure) -> u32| by_step.iter().map(count).max().unwrap_or(0);
        let peak = Pressure {
            sgprs: most(|p| p.sgprs),
            vgprs: most(|p| p.vgprs),
            agprs: most(|p| p.agprs),
        };
        Some(Pressures { graph, by_step, peak, has_agprs: peak.agprs > 0 })
    }

    /// A piece of code as a cluster of DOT nodes, one for each basic block.
    pub(super) fn cluster(&self, index: usize, out: &mut Vec<u8>) {
        let (program, piece) = (self.program, &self.program.pieces[index]);
        if piece.content != Content::Code {
            return;
        }
        let (graph, pressures, mut text) =
            (self.graph_of(piece), self.pressures(piece), Vec::new());
        let section = &program.sections[piece.start.section].header;
        let name = piece.symbol.map_or(section.name, |symbol| program.symbols[symbol].raw.name);
        crate::write_name(&mut text, name, true);
        write_string(out.text("  subgraph cluster_").decimal(index).text(" {\n    label="), &text);
        out.text(";\n");
        let node = |out: &mut Vec<u8>, block: usize| {
            _ = out.text("b").decimal(index).text("_").decimal(block)
        };
        for ((number, block), depth) in graph.blocks.iter().enumerate().zip(graph.loop_depths()) {
            let (steps, mut shown) = (&graph.steps[block.steps.clone()], Location::default());
            text.clear();
            self.branch_label(
                piece.start.at(steps.first().map_or(0, |step| step.address)),
                &mut text,
            );
            text.text(":").text(if depth > 0 {
                format!(" ; loop depth {depth}\n")
            } else {
                "\n".into()
            });
            for step in steps {
                let place = piece.start.at(step.address);
                if let Some(source) = self.source {
                    source.advance(&mut shown, section.index, program.address(place), &mut text);
                }
                let Some(instruction) = &step.instruction else {
                    text.text("\t(no instruction)\n");
                    continue;
                };
                let reference =
                    program.references.range(place..place.plus(instruction.size())).next();
                self.instruction(
                    piece,
                    place,
                    instruction,
                    reference,
                    pressures.as_ref(),
                    &mut text,
                );
            }
            node(out.text("    "), number);
            write_string(out.text(" [label="), &text);
            out.text("];\n");
            for (successor, style) in [(block.next, " [style=dashed];\n"), (block.target, ";\n")] {
                let Some(successor) = successor else { continue };
                node(out.text("    "), number);
                node(out.text(" -> "), successor);
                out.text(style);
            }
        }
        out.text("  }\n");
    }
}

/// A DOT string that shows `text` as it is, with its lines set flush left.
fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for c in String::from_utf8_lossy(text).chars() {
        match c {
            '\n' => out.text("\\l"),
            '"' | '\\' => out.text([b'\\', c as u8]),
            '&' => out.text("&amp;"),
            _ if c.is_control() => out.text(" "),
            _ => out.text(c.encode_utf8(&mut [0; 4])),
        };
    }
    out.push(b'"');
}
