//! Debug information and names.

use gcnkit_container::spirv;
use gcnkit_debuginfo::eval::{Context, Entry, Evaluator};
use gcnkit_debuginfo::expr::{self, Encoding, Expression};
use gcnkit_debuginfo::frame::Program;
use gcnkit_debuginfo::info::Dwarf;
use gcnkit_debuginfo::wave::{AddressSpace, Uncaptured, WaveState};
use gcnkit_debuginfo::{Register, Sections};
use gcnkit_demangle::Demangler;
use gcnkit_object::CodeObject;
use gcnkit_symbolize::{CoffObject, Pdb, PdbReference, Symbolizer};

use super::{consume, drop_in};

/// A wave of which everything is known, so that evaluation never stops for want of a value.
struct Patterned;

impl WaveState for Patterned {
    fn wave_size(&self) -> u32 {
        64
    }

    fn read_register(&self, register: Register, offset: u32, bytes: &mut [u8]) -> bool {
        self.read_memory(AddressSpace::Global, u64::from(register.0) + u64::from(offset), bytes)
    }

    fn read_memory(&self, _: AddressSpace, address: u64, bytes: &mut [u8]) -> bool {
        bytes.fill([0, 1, 0x80, 0xff][address as usize % 4]);
        true
    }
}

struct OnWave<'a>(&'a dyn WaveState, Option<u32>);

impl Context for OnWave<'_> {
    fn wave(&self) -> &dyn WaveState {
        self.0
    }

    fn lane(&self) -> Option<u32> {
        self.1
    }
}

pub fn name(bytes: &[u8]) -> bool {
    let (mut demangler, name) = (Demangler::new(), String::from_utf8_lossy(bytes));
    consume(demangler.template_name(&name));
    demangler.demangle(&name).is_some()
}

/// Takes the input both as an expression's bytes and as its text.
pub fn expression(bytes: &[u8]) -> bool {
    let assembled = expr::assemble(&String::from_utf8_lossy(bytes), 64);
    for bytes in [Some(bytes), assembled.as_deref().ok()].into_iter().flatten() {
        let expression =
            Expression::new(bytes, Encoding { provisional: true, ..Default::default() });
        consume([expression.to_string()]);
        for context in [OnWave(&Patterned, Some(5)), OnWave(&Uncaptured(32), None)] {
            let entry = Evaluator::new(&context).entry(expression);
            consume(entry.iter().map(Entry::to_string));
            if let Ok(Entry::Location(location)) = entry {
                consume([location.read(context.0, 200)]);
            }
        }
    }
    assembled.is_ok()
}

pub fn dwarf(bytes: &[u8]) -> bool {
    drop_in("dwarfdump --all --verbose -", bytes);
    drop_in("dwarfdump --verify -", bytes);
    let Ok(object) = CodeObject::parse(bytes) else { return false };
    let sections = Sections::new(&object);
    let dwarf = Dwarf::new(&sections);
    symbolize(&Symbolizer::new(object, &dwarf));
    let program = Program::new(&dwarf, 0);
    for function in program.functions().iter().take(6) {
        let pc = function.range.start.midpoint(function.range.end) & !3;
        let frame = program.frame(&Patterned, Some(5), pc);
        for call in frame.calls() {
            consume(call.variables.iter().map(|&variable| frame.read(variable)));
        }
        consume(frame.caller().ok());
    }
    true
}

pub fn codeview(bytes: &[u8]) -> bool {
    consume(PdbReference::of(bytes));
    if let Some(object) = CoffObject::parse(bytes) {
        consume(object.has_variables());
        symbolize(&Symbolizer::of_coff(&object));
        return true;
    }
    let Ok(pdb) = Pdb::parse(bytes) else { return false };
    consume(pdb.id());
    consume(pdb.has_variables());
    Symbolizer::of_pdb(&pdb, 0).map(|symbolizer| symbolize(&symbolizer)).is_ok()
}

pub fn spirv(bytes: &[u8]) -> bool {
    consume(spirv::kernels(bytes, true));
    symbolize(&Symbolizer::of_spirv(bytes));
    spirv::Summary::of(bytes).is_ok()
}

/// Asks everything about the middle of the first symbols.
fn symbolize(symbolizer: &Symbolizer<'_>) {
    for symbol in symbolizer.symbols().iter().take(16) {
        let mut address = symbol.address;
        address.value = address.value.wrapping_add(symbol.size / 2);
        consume(symbolizer.frames(address));
        consume(symbolizer.locals(address));
        consume(symbolizer.nearest_line(address));
        consume(symbolizer.declaration(address));
        consume(symbolizer.procedures_called(symbol.name));
    }
}
