//! Compiles seccomp rules to classic BPF.
//!
//! `seccompiler` cannot pass a call to a supervisor, give more than one verdict, or refuse a range of numbers.

use std::{collections::BTreeMap, mem::offset_of, ops::RangeInclusive};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W,
    c_long, seccomp_data, sock_filter,
};

const AUDIT_ARCH_X86_64: u32 = 0xC000_003E;
/// The calls that the rules were written with in mind, up to `futex_requeue`. Any other number, x32's included,
/// gets ENOSYS, which programs take for an older kernel.
const KNOWN: [RangeInclusive<u32>; 2] = [0..=336, 424..=456];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Fail(i32),
    /// Report success, and do nothing.
    Ignore,
    Supervise,
}

/// A test of an argument's low 32 bits. Every argument tested is an `int` to the kernel, or has no flags above them.
#[derive(Debug, Clone, Copy)]
pub struct Test {
    pub argument: u32,
    pub mask: u32,
    pub value: u32,
    pub equal: bool,
}

/// For each call the first rule whose tests all hold decides. If none does, the call is allowed.
#[derive(Debug, Default)]
pub struct Rules(BTreeMap<u32, Vec<(Vec<Test>, Verdict)>>);

impl Rules {
    pub fn add(&mut self, calls: &[c_long], tests: &[Test], verdict: Verdict) {
        for &call in calls {
            self.0
                .entry(call.try_into().expect("call numbers are small"))
                .or_default()
                .push((tests.into(), verdict));
        }
    }
}

pub fn compile(rules: &Rules) -> Vec<sock_filter> {
    // The code for each span of numbers, by the span's first number.
    let mut spans: Vec<(u32, Vec<sock_filter>)> = Vec::new();
    for number in 0..=KNOWN[1].end() + 1 {
        let code = match rules.0.get(&number) {
            Some(rules) => decide(rules),
            None if KNOWN.iter().any(|known| known.contains(&number)) => {
                vec![answer(Verdict::Allow)]
            }
            None => vec![answer(Verdict::Fail(libc::ENOSYS))],
        };
        if spans.last().is_none_or(|(_, last)| *last != code) {
            spans.push((number, code));
        }
    }
    // Another ABI, such as i386's, numbers its calls differently.
    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        jump(BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0),
    ];
    program.extend([
        statement(BPF_RET | BPF_K, libc::SECCOMP_RET_KILL_PROCESS),
        load(offset_of!(seccomp_data, nr)),
    ]);
    program.extend(search(&spans));
    program
}

/// A binary search, with the call's number in the accumulator.
fn search(spans: &[(u32, Vec<sock_filter>)]) -> Vec<sock_filter> {
    if let [(_, code)] = spans {
        return code.clone();
    }
    let (lower, upper) = spans.split_at(spans.len() / 2);
    let below = search(lower);
    let mut code = match u8::try_from(below.len()) {
        Ok(near) => vec![jump(BPF_JGE, upper[0].0, near, 0)],
        Err(_) => vec![
            jump(BPF_JGE, upper[0].0, 0, 1),
            statement(BPF_JMP | BPF_JA, narrow(below.len())),
        ],
    };
    code.extend(below.into_iter().chain(search(upper)));
    code
}

fn decide(rules: &[(Vec<Test>, Verdict)]) -> Vec<sock_filter> {
    let mut code = Vec::new();
    for (tests, verdict) in rules {
        // Built from the end, so that each test knows how far it is to the next rule.
        let mut rule = vec![answer(*verdict)];
        for Test {
            argument,
            mask,
            value,
            equal,
        } in tests.iter().rev()
        {
            let skip = narrow(rule.len());
            let mut test = vec![load(
                offset_of!(seccomp_data, args) + 8 * *argument as usize,
            )];
            test.extend((*mask != u32::MAX).then(|| statement(BPF_ALU | BPF_AND | BPF_K, *mask)));
            test.push(if *equal {
                jump(BPF_JEQ, *value, 0, skip)
            } else {
                jump(BPF_JEQ, *value, skip, 0)
            });
            rule.splice(..0, test);
        }
        code.extend(rule);
        if tests.is_empty() {
            return code;
        }
    }
    code.push(answer(Verdict::Allow));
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
