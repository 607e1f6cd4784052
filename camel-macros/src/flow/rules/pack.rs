//! An outline as one string, which is how it gets from the macro to `start()`. A string literal
//! costs the compiler nothing, where a tree of constants would be type-checked in every route.
//!
//! Each word is its length, a colon and its text. Both ends are always the same version.

#![allow(dead_code, reason = "the macro only packs, and the runtime only unpacks")]

#[allow(clippy::wildcard_imports, reason = "every type of the outline is listed below")]
use super::outline::*;

pub(crate) fn pack(outline: &Outline) -> String {
    let mut text = String::new();
    outline.pack(&mut text);
    text
}

/// Adds `first_site` to each site, so that several outlines can share one list of places.
pub(crate) fn unpack(text: &str, first_site: usize) -> Option<Outline> {
    Outline::unpack(&mut Reader { rest: text, first_site })
}

struct Reader<'a> {
    rest: &'a str,
    first_site: usize,
}

impl<'a> Reader<'a> {
    fn word(&mut self) -> Option<&'a str> {
        let (word, rest) = usize::unpack(self).and_then(|end| self.rest.split_at_checked(end))?;
        self.rest = rest;
        Some(word)
    }
}

fn pack_word(word: &str, out: &mut String) {
    word.len().pack(out);
    out.push_str(word);
}

trait Pack: Sized {
    fn pack(&self, out: &mut String);

    fn unpack(reader: &mut Reader<'_>) -> Option<Self>;
}

impl Pack for usize {
    fn pack(&self, out: &mut String) {
        out.push_str(&self.to_string());
        out.push(':');
    }

    fn unpack(reader: &mut Reader<'_>) -> Option<Self> {
        let (digits, rest) = reader.rest.split_once(':')?;
        reader.rest = rest;
        digits.parse().ok()
    }
}

impl Pack for bool {
    fn pack(&self, out: &mut String) {
        usize::from(*self).pack(out);
    }

    fn unpack(reader: &mut Reader<'_>) -> Option<Self> {
        Some(usize::unpack(reader)? == 1)
    }
}

impl Pack for Site {
    fn pack(&self, out: &mut String) {
        self.0.pack(out);
    }

    fn unpack(reader: &mut Reader<'_>) -> Option<Self> {
        Some(Self(usize::unpack(reader)? + reader.first_site))
    }
}

impl Pack for String {
    fn pack(&self, out: &mut String) {
        pack_word(self, out);
    }

    fn unpack(reader: &mut Reader<'_>) -> Option<Self> {
        reader.word().map(str::to_owned)
    }
}

impl<T: Pack> Pack for Box<T> {
    fn pack(&self, out: &mut String) {
        T::pack(self, out);
    }

    fn unpack(reader: &mut Reader<'_>) -> Option<Self> {
        T::unpack(reader).map(Box::new)
    }
}

impl<T: Pack> Pack for Option<T> {
    fn pack(&self, out: &mut String) {
        self.is_some().pack(out);
        if let Some(value) = self {
            value.pack(out);
        }
    }

    fn unpack(reader: &mut Reader<'_>) -> Option<Self> {
        if bool::unpack(reader)? { T::unpack(reader).map(Some) } else { Some(None) }
    }
}

impl<T: Pack> Pack for Vec<T> {
    fn pack(&self, out: &mut String) {
        self.len().pack(out);
        for item in self {
            item.pack(out);
        }
    }

    fn unpack(reader: &mut Reader<'_>) -> Option<Self> {
        let mut items = Vec::new();
        for _ in 0..usize::unpack(reader)? {
            items.push(T::unpack(reader)?);
        }
        Some(items)
    }
}

macro_rules! pack_structs {
    ($($name:ident { $($field:ident),+ })+) => {$(
        impl Pack for $name {
            fn pack(&self, out: &mut String) {
                $(self.$field.pack(out);)+
            }

            fn unpack(reader: &mut Reader<'_>) -> Option<Self> {
                Some(Self { $($field: Pack::unpack(reader)?),+ })
            }
        }
    )+};
}

macro_rules! pack_enums {
    ($($name:ident {
        $($variant:ident $(($($item:ident),+))? $({ $($field:ident),+ })?),+
    })+) => {$(
        impl Pack for $name {
            fn pack(&self, out: &mut String) {
                match self {$(
                    Self::$variant $(($($item),+))? $({ $($field),+ })? => {
                        pack_word(stringify!($variant), out);
                        $($($item.pack(out);)+)?
                        $($($field.pack(out);)+)?
                    }
                )+}
            }

            fn unpack(reader: &mut Reader<'_>) -> Option<Self> {
                match reader.word()? {
                    $(stringify!($variant) => {
                        $($(let $item = Pack::unpack(reader)?;)+)?
                        $($(let $field = Pack::unpack(reader)?;)+)?
                        Some(Self::$variant $(($($item),+))? $({ $($field),+ })?)
                    })+
                    _ => None,
                }
            }
        }
    )+};
}

pack_structs! {
    Outline {
        is_strict, allowed, reported, given, entry, steps, handlers, has_unseen_handlers, dead_letter
    }
    Step { at, ops }
    Name { kind, text }
    Selection { patterns, except }
    Send { at, targets, answer }
    ClaimCheck {
        at, action, slot, is_in_memory, only_if_large, removes_on_success, body, restored, removed
    }
    Slot { repository, key, key_kind, is_stack }
    Identity { text, is_exact }
    Consumer {
        not_eager, completion_eager, transactional, discards_retries, skips_duplicates, steps,
        on_duplicate
    }
    Branch { test, steps }
    Handler { at, is_catch_all, continues, branch }
    Children { kind, blocks, combine, settles_with_parent }
}

pack_enums! {
    Op {
        Read { at, name, usage }, ReadAnything, ReadError(at), ReadBody { at, format, what },
        ConstantKey(at, text), Set(name), SetOptional(name), ChangeComputed(kind), Require(name),
        Promise(at, name), Close(kind), Remove(selection), SetBody(content), MayFail, Validate, Code,
        Fragment(outline), Send(send), Enrich { send, merge }, ClaimCheck(check),
        Consumer(consumer), Commits, Reply(at), Stop, Fail, Block(steps), Choice { branches, is_complete },
        Loop { test, steps, always_runs, repeats }, Children(children),
        Try { steps, catches, finally }, Breaker { steps, fallback },
        ReadDotted(at, text), RemoveProperty(name)
    }
    Kind { Header, Property }
    Usage { Value, Mention, Required, Restored }
    Format { Json, Xml, Other }
    Content { Unknown, Text, Json, Xml }
    Pattern { Exact(name), Prefix(prefix), Regex(regex) }
    Target { Unknown, Direct(name), Seda, Inside, Outside }
    Answer { Logged, Unchanged, Response, Reply, Unknown }
    Merge { Reply, Body, Code }
    Action { Store, Read, Take }
    BodyRule { Restore, Keep, Remove }
    KeyKind { Constant, Ticket, Template, Code }
    ChildKind { Parts, Copies, Recipients, Batch, Tap }
    Combine { JsonArray, Lines, Code }
}
