//! The few x86-64 instructions that a chain needs, as in Intel's manual, volume 2, chapter 2.
//!
//! `rdi` holds the table of addresses, `rsi` the number of elements, `rcx` the current element's
//! position and `rax` the address last fetched. A condition is in `k1`, or else in [`CONDITION`].

use crate::fused::chain::Slot;
use crate::{ElementType, InstructionSet};

/// The number of a vector register.
pub type Register = u8;

/// Where AVX2 keeps a condition. Both instruction sets turn it into booleans there, and back.
pub const CONDITION: Register = 3;
const MASK_REGISTER: u8 = 1;
/// The ModR/M and SIB bytes of `[rax + rcx]`, without a register or a scale.
const INDEXED: [u8; 2] = [0x04, 0x08];

#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    /// The current elements of a slot's array.
    Array(Slot),
    /// The same for booleans.
    Flags(Slot),
    /// What `rax` points to.
    Pointee,
}

/// The opcode map (1 for `0F`, 2 for `0F38`, 3 for `0F3A`), the implied prefix (1 for `66`, 2 for
/// `F3`), the opcode, and the `W` bit.
#[derive(Clone, Copy)]
struct Opcode(u8, u8, u8, bool);

/// Operations on floats, by their opcodes in the first map.
#[derive(Clone, Copy)]
pub enum Float {
    Load = 0x10,
    Store = 0x11,
    Sqrt = 0x51,
    And = 0x54,
    Xor = 0x57,
    Add = 0x58,
    Mul = 0x59,
    Sub = 0x5C,
    Min = 0x5D,
    Div = 0x5E,
    Max = 0x5F,
}

/// Multiply-adds of the result `x` and the operands `a` and `b`, by their opcodes in the second map.
#[derive(Clone, Copy)]
pub enum MultiplyAdd {
    XaPlusB = 0xA8,
    XaMinusB = 0xAA,
    BMinusXa = 0xAC,
    AbPlusX = 0xB8,
    AbMinusX = 0xBA,
    XMinusAb = 0xBC,
}

/// The quiet predicates of `vcmpps`.
#[derive(Clone, Copy)]
pub enum Predicate {
    Equal = 0x00,
    Unordered = 0x03,
    NotEqual = 0x04,
    Less = 0x11,
    LessOrEqual = 0x12,
    GreaterOrEqual = 0x1D,
    Greater = 0x1E,
}

pub struct Encoder {
    bytes: Vec<u8>,
    is_avx512: bool,
    pub is_double: bool,
    in_rax: Option<Slot>,
    loop_start: usize,
}

impl Encoder {
    /// Starts a function. `None` for other instruction sets than AVX2 and AVX-512.
    pub fn new(isa: InstructionSet, element: ElementType) -> Option<Self> {
        let (lanes, _) = isa.lanes_and_registers::<f32>();
        let (bytes, is_double) = (vec![0xF3, 0x0F, 0x1E, 0xFA], element == ElementType::F64); // endbr64
        (lanes >= 8).then_some(Self {
            bytes,
            is_avx512: lanes == 16,
            is_double,
            in_rax: None,
            loop_start: 0,
        })
    }

    pub fn lanes(&self) -> usize {
        (if self.is_avx512 { 16 } else { 8 }) >> u8::from(self.is_double)
    }

    pub fn registers(&self) -> Register {
        if self.is_avx512 { 32 } else { 16 }
    }

    pub fn start_loop(&mut self) {
        self.bytes.extend([0x31, 0xC9]); // xor ecx, ecx
        (self.loop_start, self.in_rax) = (self.bytes.len(), None);
    }

    /// Ends the loop and the function.
    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.extend([0x48, 0x83, 0xC1, self.lanes() as u8]); // add rcx, lanes
        self.bytes.extend([0x48, 0x39, 0xF1, 0x0F, 0x82]); // cmp rcx, rsi; jb
        let back = self.loop_start as i32 - (self.bytes.len() + 4) as i32;
        self.bytes.extend(back.to_le_bytes());
        self.bytes.extend([0xC5, 0xF8, 0x77, 0xC3]); // vzeroupper; ret
        self.bytes
    }

    fn fetch_address(&mut self, slot: Slot) {
        if self.in_rax.replace(slot) != Some(slot) {
            self.bytes.extend([0x48, 0x8B, 0x87]); // mov rax, [rdi + offset]
            self.bytes.extend((8 * u32::from(slot)).to_le_bytes());
        }
    }

    fn scale(&self) -> u8 {
        (2 + u8::from(self.is_double)) << 6
    }

    /// An instruction on whole vectors. Without a second register operand, `source` is 0.
    fn wide(&mut self, opcode: Opcode, [register, source]: [Register; 2], operand: Operand) {
        match self.is_avx512 {
            true => self.evex(opcode, 0x40, [register, source], operand),
            false => self.vex(opcode, true, [register, source], operand),
        }
    }

    /// The high bits of `operand`'s register, having fetched any address that it needs.
    fn prepare(&mut self, operand: Operand) -> u8 {
        match operand {
            Operand::Register(register) => return register >> 3,
            Operand::Array(slot) | Operand::Flags(slot) => self.fetch_address(slot),
            Operand::Pointee => {}
        }
        0
    }

    fn vex(
        &mut self,
        opcode: Opcode,
        is_256: bool,
        [register, source]: [Register; 2],
        operand: Operand,
    ) {
        let (Opcode(map, prefix, code, w), high) = (opcode, self.prepare(operand));
        let first = !((register >> 3) << 7 | high << 5) & 0xE0 | map;
        let second = u8::from(w) << 7 | (!source & 15) << 3 | u8::from(is_256) << 2 | prefix;
        self.bytes.extend([0xC4, first, second, code]);
        self.modrm(register, operand);
    }

    /// `options` has the bits of the vector's length and of the mask.
    fn evex(
        &mut self,
        opcode: Opcode,
        options: u8,
        [register, source]: [Register; 2],
        operand: Operand,
    ) {
        let (Opcode(map, prefix, code, w), high) = (opcode, self.prepare(operand));
        let first = !((register & 8) << 4 | high << 5 | register & 16) & 0xF0 | map;
        let second = u8::from(w) << 7 | (!source & 15) << 3 | 4 | prefix;
        self.bytes.extend([0x62, first, second, options | (!source & 16) >> 1, code]);
        self.modrm(register, operand);
    }

    fn modrm(&mut self, register: Register, operand: Operand) {
        let register = (register & 7) << 3;
        match operand {
            Operand::Register(other) => self.bytes.push(0xC0 | register | other & 7),
            Operand::Array(_) => {
                self.bytes.extend([INDEXED[0] | register, INDEXED[1] | self.scale()])
            }
            Operand::Flags(_) => self.bytes.extend([INDEXED[0] | register, INDEXED[1]]),
            Operand::Pointee => self.bytes.push(register),
        }
    }

    /// The `W` bit where only AVX-512 tells the type by it.
    fn wide_elements(&self) -> bool {
        self.is_avx512 && self.is_double
    }

    fn of_floats(&self, code: u8) -> Opcode {
        Opcode(1, self.is_double.into(), code, self.wide_elements())
    }

    pub fn unary(&mut self, op: Float, register: Register, operand: Operand) {
        self.binary(op, [register, 0], operand);
    }

    pub fn binary(&mut self, op: Float, registers: [Register; 2], operand: Operand) {
        self.wide(self.of_floats(op as u8), registers, operand);
    }

    pub fn multiply_add(&mut self, op: MultiplyAdd, x_and_a: [Register; 2], b: Operand) {
        self.wide(Opcode(2, 1, op as u8, self.is_double), x_and_a, b);
    }

    fn broadcast_pointee(&mut self, to: Register) {
        let opcode = Opcode(2, 1, 0x18 + u8::from(self.is_double), self.wide_elements());
        self.wide(opcode, [to, 0], Operand::Pointee);
    }

    pub fn broadcast(&mut self, to: Register, slot: Slot) {
        self.fetch_address(slot);
        self.broadcast_pointee(to);
    }

    /// Repeats the element that `bits` starts with.
    pub fn broadcast_static(&mut self, to: Register, bits: &'static u64) {
        self.bytes.extend([0x48, 0xB8]); // mov rax, address
        self.bytes.extend(std::ptr::from_ref(bits).expose_provenance().to_le_bytes());
        self.in_rax = None;
        self.broadcast_pointee(to);
    }

    pub fn prefetch(&mut self, slot: Slot, bytes_ahead: u32) {
        self.fetch_address(slot);
        self.bytes.extend([0x0F, 0x18, 0x88 | INDEXED[0], INDEXED[1] | self.scale()]); // prefetcht0
        self.bytes.extend(bytes_ahead.to_le_bytes());
    }

    /// Sets the condition.
    pub fn compare(&mut self, predicate: Predicate, first: Register, second: Operand) {
        let result = if self.is_avx512 { MASK_REGISTER } else { CONDITION };
        self.wide(self.of_floats(0xC2), [result, first], second);
        self.bytes.push(predicate as u8);
    }

    /// Chooses by the condition.
    pub fn blend(&mut self, to_and_if_false: [Register; 2], if_true: Operand) {
        if self.is_avx512 {
            let vblendm = Opcode(2, 1, 0x65, self.is_double);
            self.evex(vblendm, 0x40 | MASK_REGISTER, to_and_if_false, if_true);
        } else {
            let vblendv = Opcode(3, 1, 0x4A + u8::from(self.is_double), false);
            self.vex(vblendv, true, to_and_if_false, if_true);
            self.bytes.push(CONDITION << 4);
        }
    }

    /// Sets the condition from booleans.
    pub fn load_flags(&mut self, slot: Slot) {
        let (double, own) = (u8::from(self.is_double), Operand::Register(CONDITION));
        self.wide(Opcode(2, 1, 0x31 + double, false), [CONDITION, 0], Operand::Flags(slot)); // vpmovzx
        if self.is_avx512 {
            self.wide(Opcode(2, 1, 0x27, self.is_double), [MASK_REGISTER, CONDITION], own); // vptestm
        } else {
            self.wide(Opcode(1, 1, 0x72 + double, false), [6, CONDITION], own); // vpsll, to the sign
            self.bytes.push(31 + 32 * double);
        }
    }

    /// Writes the condition as booleans, and overwrites `spare`.
    pub fn store_flags(&mut self, slot: Slot, spare: Register) {
        let (own, twice) = (Operand::Register(CONDITION), [CONDITION; 2]);
        if self.is_avx512 {
            let vpmovm2b = Opcode(2, 2, 0x28, false);
            self.evex(vpmovm2b, 0, [CONDITION, 0], Operand::Register(MASK_REGISTER));
        } else {
            let (spare, vpackssdw) = (Operand::Register(spare), Opcode(1, 1, 0x6B, false));
            self.vex(Opcode(3, 1, 0x19, false), true, [CONDITION, 0], spare); // vextractf128
            self.bytes.push(1);
            self.vex(vpackssdw, false, twice, spare);
            if self.is_double {
                self.vex(vpackssdw, false, twice, own);
            }
            self.vex(Opcode(1, 1, 0x63, false), false, twice, own); // vpacksswb
        }
        self.vex(Opcode(2, 1, 0x1C, false), false, [CONDITION, 0], own); // vpabsb
        let store = match self.lanes() {
            16 => Opcode(1, 2, 0x7F, false), // vmovdqu
            8 => Opcode(1, 1, 0xD6, false),  // vmovq
            _ => Opcode(1, 1, 0x7E, false),  // vmovd
        };
        self.vex(store, false, [CONDITION, 0], Operand::Flags(slot));
    }
}
