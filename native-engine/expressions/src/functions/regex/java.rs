//! Reads the syntax of `java.util.regex.Pattern`, and gives up wherever the meaning could differ.
//!
//! Constructs whose meaning differs only for some texts come with `Conditions` that a text must meet.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange, Look};

use super::tree::Node;

/// Bounds the recursion that parses nested groups.
const MAX_DEPTH: usize = 16;

/// The bit in which the upper and lower case of an ASCII letter differ.
const ASCII_CASE_BIT: u8 = 0x20;

/// What a text must be like for our engines to match it as Java does. Other texts are left to Spark.
#[derive(Clone, Copy, Default)]
pub struct Conditions {
    /// The text must be ASCII, since `\b` and the Unicode categories depend on the version of Java.
    ascii: bool,
    /// The text must have no character above U+FFFF, since Java can start or end a match inside a surrogate pair.
    basic_plane: bool,
    /// The text must not end in a line break, since Java's `$` also matches before a final one.
    no_final_break: bool,
    /// The text must not be empty or end in `\n`, and must have no other kind of line break. In multi-line mode Java
    /// knows more line breaks, and its `^` does not match at the end of the text.
    plain_lines: bool,
}

const LINE_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

impl Conditions {
    #[inline]
    pub fn hold(self, text: &str) -> bool {
        !(self.ascii && !text.is_ascii()
            || self.basic_plane && !text.is_ascii() && text.bytes().any(|byte| byte >= 0xF0)
            || self.no_final_break && text.ends_with(LINE_BREAKS)
            || self.plain_lines && (text.is_empty() || text.ends_with('\n') || text.contains(&LINE_BREAKS[1..])))
    }
}

pub struct ParsedRegex {
    pub tree: Node,
    pub conditions: Conditions,
    pub groups: usize,
    /// False if a repetition has a capture group inside it. Java does not always reset such a group when it
    /// backtracks, so its captures could differ from ours.
    pub groups_are_exact: bool,
}

pub fn parse(pattern: &str) -> Option<ParsedRegex> {
    let mut parser = Parser { rest: pattern, ..Parser::default() };
    let tree = parser.alternatives(0)?;
    parser.conditions.basic_plane |= tree.can_be_empty();
    let Parser { rest, conditions, groups, repeats_inner_group, has_reference, .. } = parser;
    let is_understood = rest.is_empty() && !(has_reference && repeats_inner_group);
    is_understood.then_some(ParsedRegex { tree, conditions, groups, groups_are_exact: !repeats_inner_group })
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    dot_all: bool,
    multi_line: bool,
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    flags: Flags,
    conditions: Conditions,
    groups: usize,
    names: Vec<(&'a str, usize)>,
    /// The groups whose closing parenthesis has been read.
    closed: Vec<usize>,
    /// The closed groups that always match at least one character.
    never_empty: Vec<usize>,
    repeats_inner_group: bool,
    has_reference: bool,
}

enum Escape {
    Character(char),
    Set(ClassUnicode),
}

/// A set from the two ends of each range, as in `"azAZ"`.
fn ranges(ends: &str) -> ClassUnicode {
    let ends: Vec<_> = ends.chars().collect();
    ClassUnicode::new(ends.chunks(2).map(|range| ClassUnicodeRange::new(range[0], range[1])))
}

fn negated_if(negated: bool, mut set: ClassUnicode) -> ClassUnicode {
    if negated {
        set.negate();
    }
    set
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken)
    }

    fn alternatives(&mut self, depth: usize) -> Option<Node> {
        let mut alternatives = vec![self.sequence(depth)?];
        while self.eat("|") {
            alternatives.push(self.sequence(depth)?);
        }
        Some(Node::Alternatives(alternatives))
    }

    fn sequence(&mut self, depth: usize) -> Option<Node> {
        let mut items = Vec::new();
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            let groups_before = self.groups;
            let atom = if self.eat("\\Q") {
                let quoted = self.until("\\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
                items.extend(quoted.chars().map(|next| self.literal(next)));
                items.pop().filter(|_| !quoted.is_empty())?
            } else {
                self.atom(depth)?
            };
            let has_inner_group = self.groups - groups_before > usize::from(matches!(atom, Node::Group(..)));
            items.push(self.repeated(atom, has_inner_group)?);
        }
        Some(Node::Sequence(items))
    }

    fn atom(&mut self, depth: usize) -> Option<Node> {
        Some(match self.next()? {
            '(' if depth < MAX_DEPTH => self.group(depth + 1)?,
            '(' | '*' | '+' | '?' | '{' => return None,
            '[' => Node::Set(self.set()?),
            '.' if self.flags.dot_all => Node::Set(negated_if(true, ClassUnicode::empty())),
            '.' => {
                Node::Set(negated_if(true, ClassUnicode::new(LINE_BREAKS.map(|end| ClassUnicodeRange::new(end, end)))))
            }
            anchor @ ('^' | '$') if self.flags.multi_line => {
                self.conditions.plain_lines = true;
                Node::Look(if anchor == '^' { Look::StartLF } else { Look::EndLF })
            }
            '^' => Node::Look(Look::Start),
            '$' => self.end_of_last_line(),
            '\\' if self.eat("A") => Node::Look(Look::Start),
            '\\' if self.eat("z") => Node::Look(Look::End),
            '\\' if self.eat("Z") => self.end_of_last_line(),
            '\\' if self.rest.starts_with(['b', 'B']) => {
                self.conditions.ascii = true;
                Node::Look(if self.next()? == 'b' { Look::WordAscii } else { Look::WordAsciiNegate })
            }
            '\\' if self.rest.starts_with(|next| matches!(next, '1'..='9' | 'k')) => self.reference()?,
            '\\' => match self.escape()? {
                Escape::Character(next) => self.literal(next),
                Escape::Set(set) => Node::Set(set),
            },
            next => self.literal(next),
        })
    }

    fn end_of_last_line(&mut self) -> Node {
        self.conditions.no_final_break = true;
        Node::Look(Look::End)
    }

    fn literal(&self, next: char) -> Node {
        Node::Set(self.range(next, next))
    }

    /// Ignoring case applies to ASCII only.
    fn range(&self, first: char, last: char) -> ClassUnicode {
        let mut set = ClassUnicode::new([ClassUnicodeRange::new(first, last)]);
        if self.flags.ignore_case {
            let letters = (first..=last.min('z')).filter(char::is_ascii_alphabetic);
            let others = letters.map(|letter| char::from(letter as u8 ^ ASCII_CASE_BIT));
            set.union(&ClassUnicode::new(others.map(|other| ClassUnicodeRange::new(other, other))));
        }
        set
    }

    /// What follows an opening parenthesis. Flags last to the end of the enclosing group.
    fn group(&mut self, depth: usize) -> Option<Node> {
        let outer = self.flags;
        let inner = |parser: &mut Self| {
            let inner = parser.alternatives(depth)?;
            parser.flags = outer;
            parser.eat(")").then(|| Box::new(inner))
        };
        if let Some(opening) = ["?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|opening| self.eat(opening)) {
            self.conditions.basic_plane = true;
            let (negated, inner) = (opening.ends_with('!'), inner(self)?);
            return match opening {
                "?>" => Some(Node::Atomic(inner)),
                "?=" | "?!" => Some(Node::LookAhead { negated, inner }),
                _ => inner.lengths().map(|_| Node::LookBehind { negated, inner }),
            };
        }
        let name = if self.eat("?<") { Some(self.new_name()?) } else { None };
        if name.is_some() || !self.eat("?") {
            self.groups += 1;
            let index = self.groups;
            self.names.extend(name.map(|name| (name, index)));
            let group = Node::Group(index, inner(self)?);
            self.closed.push(index);
            self.never_empty.extend((!group.can_be_empty()).then_some(index));
            return Some(group);
        }
        let mut value = true;
        loop {
            match self.next()? {
                'i' => self.flags.ignore_case = value,
                's' => self.flags.dot_all = value,
                'm' => self.flags.multi_line = value,
                '-' if value => value = false,
                ':' => return inner(self).map(|inner| *inner),
                ')' if !self.rest.starts_with(['*', '+', '?', '{']) => return Some(Node::Sequence(Vec::new())),
                _ => return None,
            }
        }
    }

    fn new_name(&mut self) -> Option<&'a str> {
        let name = self.until(">")?;
        let is_well_formed = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        (is_well_formed && self.names.iter().all(|(known, _)| *known != name)).then_some(name)
    }

    /// Java takes as many digits as still name a group that has been opened.
    fn group_number(&mut self) -> Option<usize> {
        let mut number = self.next()?.to_digit(10)? as usize;
        while let Some(digit) = self.rest.chars().next().and_then(|next| next.to_digit(10))
            && 10 * number + digit as usize <= self.groups
        {
            number = 10 * number + self.next()?.to_digit(10)? as usize;
        }
        Some(number)
    }

    fn reference(&mut self) -> Option<Node> {
        let group = if self.eat("k<") {
            let name = self.until(">")?;
            self.names.iter().find(|(known, _)| *known == name)?.1
        } else {
            self.group_number()?
        };
        self.has_reference = true;
        self.conditions.basic_plane = true;
        self.closed.contains(&group).then_some(Node::BackReference { group, ignore_case: self.flags.ignore_case })
    }

    fn repeated(&mut self, atom: Node, has_inner_group: bool) -> Option<Node> {
        let count = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?;
        let (min, max): (u32, _) = match () {
            _ if self.eat("*") => (0, None),
            _ if self.eat("+") => (1, None),
            _ if self.eat("?") => (0, Some(1)),
            _ if self.eat("{") => {
                let bounds = self.until("}")?;
                let (min, max) = bounds.split_once(',').unwrap_or((bounds, bounds));
                (count(min)?, if max.is_empty() { None } else { Some(count(max)?) })
            }
            _ => return Some(atom),
        };
        let optional = (min, max) == (0, Some(1));
        // Java has its own rule for ending a loop after an empty iteration, so such loops are left to Spark.
        let can_match_empty = match &atom {
            Node::BackReference { group, .. } => !self.never_empty.contains(group),
            other => other.can_be_empty(),
        };
        let has_unsupported_bounds = min > 1000 || max.is_some_and(|max| max < min.max(1) || max > 1000);
        if has_unsupported_bounds || !optional && can_match_empty {
            return None;
        }
        self.repeats_inner_group |= has_inner_group && !optional;
        if !self.eat("+") {
            return Some(Node::Repeat { min, max, greedy: !self.eat("?"), inner: Box::new(atom) });
        }
        // Java never backtracks into an iteration of a possessive loop, not even to reach the minimum count. So each
        // iteration is atomic too.
        self.conditions.basic_plane = true;
        let iteration = if matches!(atom, Node::Set(_)) { atom } else { Node::Atomic(Box::new(atom)) };
        Some(Node::Atomic(Box::new(Node::Repeat { min, max, greedy: true, inner: Box::new(iteration) })))
    }

    /// What follows an opening bracket.
    fn set(&mut self) -> Option<ClassUnicode> {
        let negated = self.eat("^");
        let mut set = ClassUnicode::empty();
        while set.ranges().is_empty() || !self.eat("]") {
            match self.member()? {
                Escape::Set(members) => set.union(&members),
                Escape::Character(first) => {
                    let is_range = !self.rest.starts_with("-]") && self.eat("-");
                    let last = if is_range { self.member()? } else { Escape::Character(first) };
                    let Escape::Character(last) = last else { return None };
                    self.conditions.basic_plane |= first < '\u{E000}' && last >= '\u{E000}';
                    self.conditions.basic_plane |= negated && last > '\u{FFFF}';
                    set.union(&(first <= last).then(|| self.range(first, last))?);
                }
            }
        }
        Some(negated_if(negated, set)).filter(|set| !set.ranges().is_empty())
    }

    fn member(&mut self) -> Option<Escape> {
        match self.next()? {
            '[' => None,
            '&' if self.rest.starts_with('&') => None,
            '\\' => self.escape(),
            next => Some(Escape::Character(next)),
        }
    }

    /// What follows a backslash, inside a set or not.
    fn escape(&mut self) -> Option<Escape> {
        let next = self.next()?;
        let set = |ends: &str| Some(Escape::Set(negated_if(next.is_ascii_uppercase(), ranges(ends))));
        Some(Escape::Character(match next {
            'd' | 'D' => return set("09"),
            'w' | 'W' => return set("azAZ09__"),
            's' | 'S' => return set("\t\r  "),
            'p' | 'P' => return set(self.property()?),
            't' => '\t',
            'n' => '\n',
            'r' => '\r',
            'f' => '\x0C',
            'a' => '\x07',
            'e' => '\x1B',
            'x' if self.eat("{") => code_point(self.until("}")?)?,
            'x' | 'u' => {
                let (digits, rest) = self.rest.split_at_checked(if next == 'x' { 2 } else { 4 })?;
                self.rest = rest;
                code_point(digits)?
            }
            _ if next.is_ascii_alphanumeric() => return None,
            _ => next,
        }))
    }

    fn property(&mut self) -> Option<&'static str> {
        let name = if self.eat("{") { self.until("}")? } else { self.eat("L").then_some("L")? };
        self.conditions.ascii |= name.len() <= 2;
        Some(match name {
            "Lower" | "Ll" if !self.flags.ignore_case => "az",
            "Upper" | "Lu" if !self.flags.ignore_case => "AZ",
            "Alpha" | "L" => "azAZ",
            "Digit" | "N" | "Nd" => "09",
            "Alnum" => "azAZ09",
            "XDigit" => "afAF09",
            "Punct" => "!/:@[`{~",
            "Graph" => "!~",
            "Print" => " ~",
            "Blank" => "\t\t  ",
            "Space" => "\t\r  ",
            "Cntrl" => "\0\x1F\x7F\x7F",
            "ASCII" => "\0\x7F",
            _ => return None,
        })
    }
}

fn code_point(digits: &str) -> Option<char> {
    let plain = digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    char::from_u32(u32::from_str_radix(digits, 16).ok().filter(|_| plain)?)
}
