//! SPIR-V's binary form: instructions as words, in the sections that a module must keep them in.

use std::collections::HashMap;

use spirv::{MAGIC_NUMBER, Op, Word};

/// The parts of a module of one function, in their order.
#[derive(Clone, Copy)]
pub(super) enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    Modes,
    Names,
    Decorations,
    /// Types, constants and global variables.
    Globals,
    /// The function up to its first label, and then its variables.
    Prologue,
    Body,
}

#[derive(Default)]
pub(super) struct Module {
    sections: [Vec<Word>; Section::Body as usize + 1],
    last_id: Word,
    /// The id of each shared declaration, by its opcode and its other operands.
    declared: HashMap<Vec<Word>, Word>,
}

impl Module {
    pub(super) fn id(&mut self) -> Word {
        self.last_id += 1;
        self.last_id
    }

    /// Appends an instruction whose operands are `first` and then `rest`.
    pub(super) fn push(&mut self, section: Section, op: Op, first: &[Word], rest: &[Word]) {
        let len = u16::try_from(1 + first.len() + rest.len()).expect("the emitter bounds each list of operands");
        let words = &mut self.sections[section as usize];
        words.push(Word::from(len) << 16 | op as Word);
        words.extend_from_slice(first);
        words.extend_from_slice(rest);
    }

    /// Appends an instruction that has a result, of the type with id `ty` if it is a value.
    pub(super) fn define(&mut self, section: Section, op: Op, ty: Option<Word>, operands: &[Word]) -> Word {
        let id = self.id();
        match ty {
            Some(ty) => self.push(section, op, &[ty, id], operands),
            None => self.push(section, op, &[id], operands),
        }
        id
    }

    /// A type or a constant, which is defined the first time that it is asked for.
    pub(super) fn declare(&mut self, op: Op, ty: Option<Word>, operands: &[Word]) -> Word {
        let key = [&[op as Word], ty.as_slice(), operands].concat();
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.define(Section::Globals, op, ty, operands);
        self.declared.insert(key, id);
        id
    }

    /// The words of the module, as SPIR-V 1.`minor`.
    pub(super) fn assemble(&self, minor: u8) -> Vec<Word> {
        const UNREGISTERED_GENERATOR: Word = 0;
        let header = [MAGIC_NUMBER, 1 << 16 | Word::from(minor) << 8, UNREGISTERED_GENERATOR, self.last_id + 1, 0];
        [&header[..], &self.sections.concat()].concat()
    }
}

/// Text as operands: its bytes and a terminator, padded to whole words.
pub(super) fn string(text: &str) -> Vec<Word> {
    let mut words = vec![0; text.len() / 4 + 1];
    for (at, byte) in text.bytes().enumerate() {
        words[at / 4] |= Word::from(byte) << (at % 4 * 8);
    }
    words
}
