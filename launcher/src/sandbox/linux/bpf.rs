//! Compiles seccomp rules to classic BPF.
//!
//! `seccompiler` cannot pass a call to a supervisor, give more than one verdict, or refuse a range of numbers.

use std::{collections::BTreeMap, mem::offset_of};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W,
    c_long, seccomp_data, sock_filter,
};

use super::calls::{self, Architecture};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Fail(i32),
    /// Report success, and do nothing.
    Ignore,
    Supervise,
}

/// A condition on an argument's low 32 bits. Every argument checked is an `int` to the kernel, or has no flags above them.
#[derive(Debug, Clone, Copy)]
pub struct Condition {
    pub argument: u32,
    pub mask: u32,
    pub value: u32,
    pub equal: bool,
}

/// For each call the first rule whose conditions all hold decides. If none does, the call is allowed.
#[derive(Debug, Default)]
pub struct SeccompRules {
    by_call: BTreeMap<u32, Vec<Rule>>,
}

#[derive(Debug)]
struct Rule {
    conditions: Vec<Condition>,
    verdict: Verdict,
}

/// Consecutive call numbers that the same code decides. A span ends where the next one starts.
struct Span {
    first_number: u32,
    code: Vec<sock_filter>,
}

impl SeccompRules {
    pub fn add(&mut self, numbers: &[c_long], conditions: &[Condition], verdict: Verdict) {
        for &call in numbers.iter().filter(|&&call| calls::exists(call)) {
            let number = call.try_into().expect("call numbers are small");
            self.by_call.entry(number).or_default().push(Rule {
                conditions: conditions.into(),
                verdict,
            });
        }
    }
}

pub fn compile(rules: &SeccompRules) -> Vec<sock_filter> {
    compile_for(&Architecture::HOST, rules)
}

fn compile_for(architecture: &Architecture, rules: &SeccompRules) -> Vec<sock_filter> {
    let mut program = vec![
        // Another ABI, such as i386's or 32-bit Arm's, numbers its calls differently.
        load(offset_of!(seccomp_data, arch)),
        jump(BPF_JEQ, architecture.audit, 1, 0),
        statement(BPF_RET | BPF_K, libc::SECCOMP_RET_KILL_PROCESS),
        load(offset_of!(seccomp_data, nr)),
    ];
    program.extend(search(&spans(architecture, rules)));
    program
}

/// The last span starts after the last known number, and so covers every higher one.
fn spans(architecture: &Architecture, rules: &SeccompRules) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    let known = architecture.known;
    let last_known = known.last().expect("some calls are known").end();
    for number in 0..=last_known + 1 {
        let is_known = known.iter().any(|range| range.contains(&number));
        let code = match rules.by_call.get(&number) {
            _ if !is_known => vec![answer(Verdict::Fail(libc::ENOSYS))],
            Some(rules) => decide(rules),
            None => vec![answer(Verdict::Allow)],
        };
        if spans.last().is_none_or(|last| last.code != code) {
            spans.push(Span {
                first_number: number,
                code,
            });
        }
    }
    spans
}

/// A binary search, with the call's number in the accumulator.
fn search(spans: &[Span]) -> Vec<sock_filter> {
    if let [only] = spans {
        return only.code.clone();
    }
    let (lower, upper) = spans.split_at(spans.len() / 2);
    let boundary = upper[0].first_number;
    let lower_code = search(lower);
    let mut code = match u8::try_from(lower_code.len()) {
        Ok(distance) => vec![jump(BPF_JGE, boundary, distance, 0)],
        // A conditional jump skips at most 255 instructions, so an unconditional one covers the distance.
        Err(_) => vec![
            jump(BPF_JGE, boundary, 0, 1),
            statement(BPF_JMP | BPF_JA, narrow(lower_code.len())),
        ],
    };
    code.extend(lower_code);
    code.extend(search(upper));
    code
}

/// The code for the rules of one call.
fn decide(rules: &[Rule]) -> Vec<sock_filter> {
    let mut code = Vec::new();
    for rule in rules {
        // The code is built from the end, so that each condition knows how far it is to the next rule.
        let mut rule_code = vec![answer(rule.verdict)];
        for condition in rule.conditions.iter().rev() {
            let to_next_rule = narrow(rule_code.len());
            rule_code.splice(..0, check(condition, to_next_rule));
        }
        code.extend(rule_code);
        if rule.conditions.is_empty() {
            return code;
        }
    }
    code.push(answer(Verdict::Allow));
    code
}

/// Code that carries on if the condition holds, and otherwise skips `skip` instructions.
fn check(condition: &Condition, skip: u8) -> Vec<sock_filter> {
    let offset = offset_of!(seccomp_data, args) + size_of::<u64>() * condition.argument as usize;
    let mut code = vec![load(offset)];
    if condition.mask != u32::MAX {
        code.push(statement(BPF_ALU | BPF_AND | BPF_K, condition.mask));
    }
    if condition.equal {
        code.push(jump(BPF_JEQ, condition.value, 0, skip));
    } else {
        code.push(jump(BPF_JEQ, condition.value, skip, 0));
    }
    code
}

fn answer(verdict: Verdict) -> sock_filter {
    let value = match verdict {
        Verdict::Allow => libc::SECCOMP_RET_ALLOW,
        Verdict::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno.cast_unsigned(),
        Verdict::Ignore => libc::SECCOMP_RET_ERRNO,
        Verdict::Supervise => libc::SECCOMP_RET_USER_NOTIF,
    };
    statement(BPF_RET | BPF_K, value)
}

fn load(offset: usize) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, narrow(offset))
}

fn jump(comparison: u32, operand: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter {
        jt: if_true,
        jf: if_false,
        ..statement(BPF_JMP | comparison | BPF_K, operand)
    }
}

fn statement(code: u32, operand: u32) -> sock_filter {
    sock_filter {
        code: narrow(code as usize),
        jt: 0,
        jf: 0,
        k: operand,
    }
}

fn narrow<T: TryFrom<usize>>(number: usize) -> T {
    number.try_into().ok().expect("the filter is small")
}

#[cfg(test)]
mod tests {
    use libc::{
        ENOSYS, SECCOMP_RET_ALLOW as ALLOW, SECCOMP_RET_ERRNO as ERRNO, SECCOMP_RET_KILL_PROCESS,
        SECCOMP_RET_USER_NOTIF as NOTIFY,
    };

    use super::*;

    const AUDIT_ARCH_I386: u32 = 0x4000_0003;
    const AUDIT_ARCH_X86_64: u32 = 0xC000_003E;
    const AUDIT_ARCH_ARM: u32 = 0x4000_0028;
    const AUDIT_ARCH_AARCH64: u32 = 0xC000_00B7;
    const X32_BIT: u32 = 0x4000_0000;
    const UNKNOWN: u32 = ERRNO | ENOSYS.cast_unsigned();

    /// Runs a program as the kernel would. The opcodes and the layout are spelled out, not shared with the compiler.
    fn run_as(architecture: u32, program: &[sock_filter], number: u32, arguments: &[u64]) -> u32 {
        let mut data = Vec::new();
        data.extend(number.to_le_bytes());
        data.extend(architecture.to_le_bytes());
        // The instruction pointer.
        data.extend([0xff; 8]);
        data.extend(arguments.iter().flat_map(|argument| argument.to_le_bytes()));
        data.resize(64, 0);

        let mut accumulator = 0;
        let mut next = 0;
        loop {
            let sock_filter { code, jt, jf, k } = program[next];
            let branch = |holds| usize::from(if holds { jt } else { jf });
            next += 1;
            match code {
                0x20 => {
                    accumulator = u32::from_le_bytes(*data[k as usize..].first_chunk().unwrap())
                }
                0x54 => accumulator &= k,
                0x05 => next += k as usize,
                0x15 => next += branch(accumulator == k),
                0x35 => next += branch(accumulator >= k),
                0x06 => return k,
                _ => panic!("unexpected opcode {code:#x}"),
            }
        }
    }

    fn run(program: &[sock_filter], number: u32, arguments: &[u64]) -> u32 {
        run_as(AUDIT_ARCH_X86_64, program, number, arguments)
    }

    fn masked(argument: u32, mask: u32, value: u32) -> Condition {
        Condition {
            argument,
            mask,
            value,
            equal: true,
        }
    }

    fn is(argument: u32, value: u32) -> Condition {
        masked(argument, u32::MAX, value)
    }

    fn sample_program() -> Vec<sock_filter> {
        let mut rules = SeccompRules::default();
        rules.add(&[1], &[is(0, 7), is(5, 8)], Verdict::Allow);
        rules.add(&[1], &[is(0, 7)], Verdict::Supervise);
        rules.add(&[1], &[], Verdict::Fail(13));
        rules.add(&[1], &[is(0, 9)], Verdict::Allow);
        rules.add(&[2, 3], &[masked(1, 0xf0, 0x30)], Verdict::Ignore);
        let has_bit = Condition {
            equal: false,
            ..masked(2, 0b110, 0)
        };
        rules.add(&[5], &[has_bit], Verdict::Fail(1));
        rules.add(&[457], &[], Verdict::Allow);
        compile_for(&Architecture::X86_64, &rules)
    }

    #[test]
    fn the_first_rule_whose_conditions_hold_decides() {
        #[rustfmt::skip]
        let cases: &[(&str, u32, &[u64], u32)] = &[
            ("both conditions hold",          1, &[7, 0, 0, 0, 0, 8], ALLOW),
            ("only the first holds",          1, &[7],                NOTIFY),
            ("only the second holds",         1, &[0, 0, 0, 0, 0, 8], ERRNO | 13),
            ("a rule after a catch-all",      1, &[9],                ERRNO | 13),
            ("high bits are ignored",         1, &[1 << 32 | 7],      NOTIFY),
            ("high bits alone do not match",  1, &[7 << 32],          ERRNO | 13),
            ("the masked bits match",         2, &[0, 0x30],          ERRNO),
            ("bits outside the mask",         2, &[0, 0xf3f],         ERRNO),
            ("the masked bits differ",        2, &[0, 0x70],          ALLOW),
            ("the value in another argument", 2, &[0x30],             ALLOW),
            ("a second call of the rule",     3, &[0, 0x30],          ERRNO),
            ("the call after those",          4, &[0, 0x30],          ALLOW),
            ("the call before any rule",      0, &[],                 ALLOW),
            ("a negated condition holds",     5, &[0, 0, 0b100],      ERRNO | 1),
            ("a negated condition fails",     5, &[0, 0, 0b001],      ALLOW),
        ];
        let program = sample_program();
        for &(name, number, arguments, expected) in cases {
            assert_eq!(run(&program, number, arguments), expected, "{name}");
        }
    }

    #[test]
    fn unknown_numbers_and_x32_get_enosys() {
        let program = sample_program();
        for number in [336, 424, 456] {
            assert_eq!(run(&program, number, &[]), ALLOW, "{number}");
        }
        for number in [337, 423, 457, 458, 512, X32_BIT, X32_BIT | 1, u32::MAX] {
            assert_eq!(run(&program, number, &[]), UNKNOWN, "{number}");
        }
    }

    #[test]
    fn a_call_of_another_architecture_kills_the_process() {
        let program = sample_program();
        for architecture in [AUDIT_ARCH_I386, AUDIT_ARCH_AARCH64, 0] {
            let answer = run_as(architecture, &program, 0, &[]);
            assert_eq!(answer, SECCOMP_RET_KILL_PROCESS, "{architecture:#x}");
        }
    }

    #[test]
    fn on_aarch64_unknown_numbers_get_enosys_and_32_bit_calls_kill_the_process() {
        let program = compile_for(&Architecture::AARCH64, &SeccompRules::default());
        let run = |number| run_as(AUDIT_ARCH_AARCH64, &program, number, &[]);
        for number in [0, 243, 260, 294, 424, 456] {
            assert_eq!(run(number), ALLOW, "{number}");
        }
        for number in [244, 259, 295, 336, 423, 457, u32::MAX] {
            assert_eq!(run(number), UNKNOWN, "{number}");
        }
        for architecture in [AUDIT_ARCH_ARM, AUDIT_ARCH_X86_64] {
            let answer = run_as(architecture, &program, 0, &[]);
            assert_eq!(answer, SECCOMP_RET_KILL_PROCESS, "{architecture:#x}");
        }
    }

    #[test]
    fn the_number_that_stands_for_an_absent_call_never_reaches_the_supervisor() {
        let mut rules = SeccompRules::default();
        rules.add(&[-101, 56], &[], Verdict::Supervise);
        let program = compile_for(&Architecture::AARCH64, &rules);
        let run = |number: i32| run_as(AUDIT_ARCH_AARCH64, &program, number.cast_unsigned(), &[]);
        assert_eq!(run(56), NOTIFY);
        assert_eq!(run(-101), UNKNOWN);
    }

    #[test]
    fn jumps_reach_their_code_at_every_distance_around_255() {
        // Each rule takes three instructions, or four with a mask, so these programs have every length in between.
        for masked_rules in 0..3 {
            for plain_rules in 75..90 {
                let mut rules = SeccompRules::default();
                for value in 0..masked_rules {
                    rules.add(&[0], &[masked(1, 0xff, value + 1)], Verdict::Ignore);
                }
                for value in 0..plain_rules {
                    rules.add(&[0], &[is(0, value)], Verdict::Supervise);
                }
                let program = compile_for(&Architecture::X86_64, &rules);
                assert_eq!(run(&program, 0, &[u64::from(plain_rules - 1)]), NOTIFY);
                assert_eq!(run(&program, 0, &[u64::from(plain_rules)]), ALLOW);
                for (number, expected) in [(1, ALLOW), (337, UNKNOWN), (424, ALLOW), (457, UNKNOWN)]
                {
                    assert_eq!(run(&program, number, &[]), expected, "{number}");
                }
            }
        }
    }

    #[test]
    fn every_call_of_a_long_program_gets_its_own_rule() {
        let known = || Architecture::X86_64.known.iter().cloned().flatten();
        let mut rules = SeccompRules::default();
        for number in known() {
            let verdict = Verdict::Fail(number.cast_signed());
            rules.add(&[number.into()], &[is(0, number)], verdict);
        }
        let program = compile_for(&Architecture::X86_64, &rules);
        let has_long_jump = program.iter().any(|it| it.code == 0x05 && it.k > 255);
        assert!(has_long_jump);
        for number in known() {
            assert_eq!(run(&program, number, &[number.into()]), ERRNO | number);
            assert_eq!(run(&program, number, &[u64::MAX]), ALLOW);
        }
    }
}
