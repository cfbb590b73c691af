//! Random C programs in the manner of `programs/common.h`, with nothing undefined in them.

const INTEGERS: [&str; 8] = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"];
const FLOATS: [&str; 2] = ["f32", "f64"];
const FUNCTIONS: usize = 4;

/// In these forms `@` is an operand of the result's type, `#` one of any integer type, `$` one of
/// any float type, and `T` the result's type.
const INTEGER_FORMS: [&str; 21] = [
    "@ + @",
    "@ - #",
    "@ * @",
    "@ * # + @",
    "@ & #",
    "@ | ~@",
    "@ ^ @",
    "(u64)@ << (# & 31)",
    "@ >> (# & 7)",
    // At -O0 clang 22 cuts the unsigned quotient of a small negative number to 23 bits.
    "quotient(@, (# & 0x7fff) | 1)",
    "modulo(@, (u64)# >> 9 | 1)",
    "((u32)@ >> 1) / ((u32)# >> 9 | 1)",
    "@ / 13",
    "# < # ? @ : @",
    "$ >= $ ? @ : 5",
    "__builtin_elementwise_min(@, @)",
    "__builtin_elementwise_add_sat(@, @)",
    "__builtin_popcountll(#) + __builtin_clzg((u32)#, 32)",
    "__builtin_rotateleft32(#, #)",
    "truncated($)",
    "bits32($)",
];
const FLOAT_FORMS: [&str; 11] = [
    "@ + @",
    "@ - $",
    "@ * @",
    "@ / @",
    "-@ * (T)0.5",
    "__builtin_elementwise_fma(@, @, @)",
    "__builtin_elementwise_sqrt(__builtin_elementwise_abs(@))",
    "__builtin_elementwise_floor(@)",
    "@ < @ ? @ : @",
    "#",
    "(i16)# / (T)64",
];

#[derive(Clone)]
struct Variable {
    name: String,
    kind: &'static str,
    is_mutable: bool,
}

struct Writer {
    random: fastrand::Rng,
    text: String,
    /// What is in scope.
    variables: Vec<Variable>,
    /// The types of each finished function: its result, then its parameters.
    functions: Vec<Vec<&'static str>>,
    /// The type of the current function's result.
    result: &'static str,
    names: usize,
}

impl Writer {
    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())]
    }

    fn kind(&mut self) -> &'static str {
        if self.random.u8(..4) == 0 { self.pick(&FLOATS) } else { self.pick(&INTEGERS) }
    }

    fn line(&mut self, text: &str) {
        self.text += text;
        self.text.push('\n');
    }

    fn declare(&mut self, kind: &'static str, is_mutable: bool) -> String {
        self.names += 1;
        let name = format!("{}{}", if is_mutable { "m" } else { "c" }, self.names);
        self.variables.push(Variable { name: name.clone(), kind, is_mutable });
        name
    }

    fn leaf(&mut self, kind: &str) -> String {
        let Variable { name, kind: own, .. } =
            &self.variables[self.random.usize(..self.variables.len())];
        match self.random.u8(..10) {
            0 => format!("{}", self.random.i32(..) >> self.random.u32(..32)),
            _ if FLOATS.contains(own) && !FLOATS.contains(&kind) => format!("truncated({name})"),
            1 if !FLOATS.contains(own) => format!("table[{name} & 3]"),
            _ => name.clone(),
        }
    }

    fn expression(&mut self, kind: &'static str, depth: u32) -> String {
        if depth == 0 {
            return format!("({kind})({})", self.leaf(kind));
        }
        let form = if FLOATS.contains(&kind) {
            self.pick(&FLOAT_FORMS)
        } else {
            self.pick(&INTEGER_FORMS)
        };
        let fill = |symbol| {
            let own = match symbol {
                '@' => kind,
                '#' => self.pick(&INTEGERS),
                '$' => self.pick(&FLOATS),
                'T' => return kind.into(),
                other => return String::from(other),
            };
            let depth = self.random.u32(..depth);
            self.expression(own, depth)
        };
        format!("({kind})({})", form.chars().map(fill).collect::<String>())
    }

    fn condition(&mut self) -> String {
        format!("{} % 3 != 0", self.expression("u32", 2))
    }

    fn call(&mut self, index: usize) {
        let kinds = self.functions[index].clone();
        let arguments: Vec<_> = kinds[1..].iter().map(|kind| self.expression(kind, 1)).collect();
        let name = self.declare(kinds[0], false);
        self.line(&format!("LET({}, {name}, f{index}({}));", kinds[0], arguments.join(", ")));
    }

    fn assignment(&mut self) {
        let mutable: Vec<_> = self.variables.iter().filter(|own| own.is_mutable).cloned().collect();
        let Variable { name, kind, .. } = &mutable[self.random.usize(..mutable.len())];
        let value = self.expression(kind, 2);
        self.line(&format!("{name} += {value};"));
    }

    fn block(&mut self, head: &str, depth: u32, tail: &str) {
        let outer = self.variables.len();
        self.line(&format!("{head} {{"));
        (0..self.random.u8(1..4)).for_each(|_| self.statement(depth));
        self.assignment();
        self.line(&format!("{tail}}}"));
        self.variables.truncate(outer);
    }

    fn statement(&mut self, depth: u32) {
        let (kind, condition, index) = (self.kind(), self.condition(), self.expression("u32", 1));
        match self.random.u8(..if depth > 0 { 12 } else { 6 }) {
            0..3 => {
                let value = self.expression(kind, 3);
                let name = self.declare(kind, false);
                self.line(&format!("LET({kind}, {name}, {value});"));
            }
            3 => self.assignment(),
            4 => self.line(&format!("table[{index} & 3] += {condition};")),
            5 => self.line("PROBE;"),
            6 if !self.functions.is_empty() => {
                let index = self.random.usize(..self.functions.len());
                self.call(index);
            }
            6..9 => {
                self.block(&format!("if ({condition})"), depth - 1, "");
                if self.random.bool() {
                    self.block("else", depth - 1, "");
                }
            }
            9 => {
                let head = format!("for (u32 turn = 0, turns = {index} % 4; turn < turns; turn++)");
                self.block(&head, depth - 1, &format!("if (!({condition})) break;\n"));
            }
            10 => {
                self.line(&format!("switch ({index} % 5) {{"));
                for label in ["case 0:", "case 3:", "default:"] {
                    let tail = self.pick(&["break;\n", "break;\n", ""]);
                    self.block(label, 0, tail);
                }
                self.line("}");
            }
            _ => {
                let value = self.expression(self.result, 2);
                self.line(&format!("if ({index} % 7 == 0) return {value};"));
            }
        }
    }

    fn function(&mut self) {
        let kinds: Vec<_> = (0..self.random.u8(3..8)).map(|_| self.kind()).collect();
        let (number, inlining) =
            (self.functions.len(), self.pick(&["INLINE", "NOINLINE", "NOINLINE"]));
        (self.result, self.variables) = (kinds[0], Vec::new());
        let names: Vec<_> = kinds[1..].iter().map(|kind| self.declare(kind, false)).collect();
        let parameters: Vec<_> =
            kinds[1..].iter().zip(&names).map(|(kind, name)| format!("{kind} {name}")).collect();
        self.line(&format!(
            "{inlining} {} f{number}({}) {{\nFRAME;",
            kinds[0],
            parameters.join(", ")
        ));
        names.iter().for_each(|name| self.line(&format!("WATCH({name});")));
        self.line("u32 table[4] = {3, 1, 4, 1};");
        for kind in [kinds[0], self.kind()] {
            let value = self.expression(kind, 1);
            let name = self.declare(kind, true);
            self.line(&format!("{kind} {name} = {value};\nWATCH({name});"));
        }
        for turn in 0..6 {
            if turn == 3 && number > 0 {
                self.call(number - 1);
            }
            self.statement(2);
        }
        let terms =
            self.variables.iter().map(|Variable { name, kind, .. }| match FLOATS.contains(kind) {
                true => format!("bits32({name})"),
                false => name.clone(),
            });
        let sum = terms
            .fold("(u64)table[1]".into(), |sum: String, term| format!("({sum}) * 31 + {term}"));
        self.line(&format!("PROBE;\nreturn folded({sum});\n}}"));
        self.functions.push(kinds);
    }
}

pub fn program(seed: u64) -> String {
    let (variables, functions) = Default::default();
    let random = fastrand::Rng::with_seed(seed);
    let mut writer =
        Writer { random, text: String::new(), variables, functions, result: "", names: 0 };
    writer.line("#include \"common.h\"");
    writer.line("INLINE i32 truncated(f64 x) { return x > -2e9 && x < 2e9 ? (i32)x : 7; }");
    writer.line("INLINE u64 folded(u64 x) { return x ^ x >> 32 ^ x >> 19 ^ x >> 8; }");
    writer.line("NOINLINE i64 quotient(i64 a, i64 b) { return a / b; }");
    writer.line("NOINLINE u64 modulo(u64 a, u64 b) { return a % b; }");
    (0..FUNCTIONS).for_each(|_| writer.function());
    writer.line("CASE(mixed) {\nFRAME;");
    for (number, kinds) in writer.functions.clone().iter().enumerate() {
        let argument = |(index, kind)| match FLOATS.contains(kind) {
            true => format!("(i32)in[{index}] / 65536.0"),
            false => format!("IN64({index})"),
        };
        let arguments: Vec<_> = kinds[1..].iter().enumerate().map(argument).collect();
        let put = if FLOATS.contains(&kinds[0]) { "PUT_F64" } else { "PUT64" };
        writer.line(&format!(
            "{{ {} result = f{number}({}); {put}(result); }}",
            kinds[0],
            arguments.join(", ")
        ));
    }
    writer.text + "}\n"
}
