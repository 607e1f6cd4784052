//! Reads AMQP's encoding of values, one level at a time.
//!
//! The client's reader recurses without a limit and trusts the lengths that it is given, so one
//! message could overflow the stack. This one neither recurses nor allocates by a length.

use fe2o3_amqp::types::messaging::MessageId;

use super::identifiers;
use crate::Value;

pub(super) type Malformed = &'static str;

const CUT_SHORT: Malformed = "a value is cut short";
const DESCRIBED: u8 = 0x00;
const NULL: u8 = 0x40;

/// One complete encoded value, whose content has not been parsed.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub(super) encoded: &'a [u8],
    code: u8,
    /// What follows the code and any length.
    pub(super) content: &'a [u8],
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8], Malformed> {
    bytes.split_off(..count).ok_or(CUT_SHORT)
}

fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// Takes a value's content off `bytes`. The upper four bits of `code` give the width of the value,
/// or of its length prefix.
fn take_content<'a>(code: u8, bytes: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = match code >> 4 {
        0x4 => 0,
        upper @ 0x5..=0x9 => 1 << (upper - 0x5),
        0xa | 0xc | 0xe => unsigned(take(bytes, 1)?),
        0xb | 0xd | 0xf => unsigned(take(bytes, 4)?),
        _ => return Err("a value is of no known type"),
    };
    take(bytes, length.try_into().map_err(|_| CUT_SHORT)?)
}

impl<'a> Item<'a> {
    pub(super) const NULL: Self = Self { encoded: &[NULL], code: NULL, content: &[] };

    /// Takes the first value off `bytes`.
    pub(super) fn take(bytes: &mut &'a [u8]) -> Result<Self, Malformed> {
        let all = *bytes;
        let code = take(bytes, 1)?[0];
        let content = if code == DESCRIBED {
            // A descriptor and a value follow, and either may be described in turn.
            let mut wanted = 2_usize;
            while wanted > 0 {
                match take(bytes, 1)?[0] {
                    DESCRIBED => wanted += 1,
                    inner => take_content(inner, bytes).map(|_| wanted -= 1)?,
                }
            }
            &all[1..all.len() - bytes.len()]
        } else {
            take_content(code, bytes)?
        };
        Ok(Self { encoded: &all[..all.len() - bytes.len()], code, content })
    }

    /// The descriptor, and what it describes.
    pub(super) fn described(self) -> Result<(Self, Self), Malformed> {
        let Self { code: DESCRIBED, mut content, .. } = self else {
            return Err("a value has no descriptor");
        };
        Ok((Self::take(&mut content)?, Self::take(&mut content)?))
    }

    /// Whether this is the given descriptor, which a peer may send by number or by name.
    pub(super) fn is_descriptor(self, number: u64, name: &str) -> bool {
        self.as_ulong() == Some(number) || self.is_symbol(name)
    }

    pub(super) fn is_symbol(self, name: &str) -> bool {
        matches!(self.code, 0xa3 | 0xb3) && self.content == name.as_bytes()
    }

    pub(super) fn is_null(self) -> bool {
        self.code == NULL
    }

    pub(super) fn is_binary(self) -> bool {
        matches!(self.code, 0xa0 | 0xb0)
    }

    pub(super) fn is_string(self) -> bool {
        matches!(self.code, 0xa1 | 0xb1)
    }

    fn as_ulong(self) -> Option<u64> {
        matches!(self.code, 0x44 | 0x53 | 0x80).then(|| unsigned(self.content))
    }

    /// The encoded members of a list or a map, without their count.
    fn members(self) -> Result<&'a [u8], Malformed> {
        match self.code {
            NULL | 0x45 => Some(self.content),
            0xc0 | 0xc1 => self.content.get(1..),
            0xd0 | 0xd1 => self.content.get(4..),
            _ => None,
        }
        .ok_or("a value should be a list or a map")
    }

    /// The first `N` fields of a list. Fields that the list omits are null.
    pub(super) fn fields<const N: usize>(self) -> Result<[Self; N], Malformed> {
        let mut members = self.members()?;
        let mut fields = [Self::NULL; N];
        for field in &mut fields {
            if !members.is_empty() {
                *field = Self::take(&mut members)?;
            }
        }
        Ok(fields)
    }

    pub(super) fn for_each_entry(
        self,
        mut visit: impl FnMut(Self, Self) -> Result<(), Malformed>,
    ) -> Result<(), Malformed> {
        let mut members = self.members()?;
        while !members.is_empty() {
            visit(Self::take(&mut members)?, Self::take(&mut members)?)?;
        }
        Ok(())
    }

    /// The symbols of a field that holds none, one, or an array of them.
    pub(super) fn symbols(self) -> Result<Vec<String>, Malformed> {
        let after_count = match self.code {
            NULL => None,
            0xe0 => self.content.get(1..),
            0xf0 => self.content.get(4..),
            _ => return Ok(vec![self.text()?.to_owned()]),
        };
        let mut symbols = Vec::new();
        // The members of an array share one code.
        if let Some((&code @ (0xa3 | 0xb3), mut members)) =
            after_count.and_then(<[u8]>::split_first)
        {
            while !members.is_empty() {
                symbols.push(String::from_utf8_lossy(take_content(code, &mut members)?).into());
            }
        }
        Ok(symbols)
    }

    pub(super) fn text(self) -> Result<&'a str, Malformed> {
        if !matches!(self.code, 0xa1 | 0xb1 | 0xa3 | 0xb3) {
            return Err("a value should be text");
        }
        std::str::from_utf8(self.content).map_err(|_| "a text is not UTF-8")
    }

    fn array<const N: usize>(self) -> Result<[u8; N], Malformed> {
        self.content.try_into().map_err(|_| CUT_SHORT)
    }

    pub(super) fn to_value(self) -> Result<Value, Malformed> {
        Ok(match self.code {
            NULL => Value::Null,
            0x41 => true.into(),
            0x42 => false.into(),
            0x56 => (self.content != [0]).into(),
            0x50 => u8::from_be_bytes(self.array()?).into(),
            0x60 => u16::from_be_bytes(self.array()?).into(),
            0x43 | 0x52 | 0x70 => u32::try_from(unsigned(self.content)).ok().into(),
            0x44 | 0x53 | 0x80 => unsigned(self.content).into(),
            0x51 => i8::from_be_bytes(self.array()?).into(),
            0x61 => i16::from_be_bytes(self.array()?).into(),
            0x54 => i32::from(i8::from_be_bytes(self.array()?)).into(),
            0x71 => i32::from_be_bytes(self.array()?).into(),
            0x55 => i64::from(i8::from_be_bytes(self.array()?)).into(),
            // 0x83 is a timestamp.
            0x81 | 0x83 => i64::from_be_bytes(self.array()?).into(),
            0x72 => f32::from_be_bytes(self.array()?).into(),
            0x82 => f64::from_be_bytes(self.array()?).into(),
            0x73 => char::from_u32(u32::from_be_bytes(self.array()?))
                .ok_or("a character is not one of Unicode")?
                .to_string()
                .into(),
            0x98 => identifiers::uuid_text(&self.array::<16>()?.into()).into(),
            0xa0 | 0xb0 => self.content.into(),
            0xa1 | 0xb1 | 0xa3 | 0xb3 => self.text()?.into(),
            // JMS has no such type, so it is kept as it was encoded.
            _ => self.encoded.into(),
        })
    }

    pub(super) fn to_id(self) -> Result<Option<MessageId>, Malformed> {
        Ok(Some(match self.code {
            NULL => return Ok(None),
            0x44 | 0x53 | 0x80 => MessageId::Ulong(unsigned(self.content)),
            0x98 => MessageId::Uuid(self.array::<16>()?.into()),
            0xa0 | 0xb0 => MessageId::Binary(self.content.to_vec().into()),
            _ => MessageId::String(self.text()?.to_owned()),
        }))
    }
}

#[cfg(test)]
mod tests {
    use fe2o3_amqp::types::primitives::{SimpleValue as Simple, Timestamp};

    use super::*;

    #[test]
    fn every_scalar_that_the_client_writes_is_read_with_its_width() {
        let long = "é".repeat(200);
        let cases: Vec<(Simple, Value)> = vec![
            (Simple::Null, Value::Null),
            (Simple::Bool(true), true.into()),
            (Simple::Bool(false), false.into()),
            (Simple::Ubyte(200), 200_u8.into()),
            (Simple::Ushort(60_000), 60_000_u16.into()),
            (Simple::Uint(0), 0_u32.into()),
            (Simple::Uint(200), 200_u32.into()),
            (Simple::Uint(u32::MAX), u32::MAX.into()),
            (Simple::Ulong(0), 0_u64.into()),
            (Simple::Ulong(200), 200_u64.into()),
            (Simple::Ulong(u64::MAX), u64::MAX.into()),
            (Simple::Byte(-1), (-1_i8).into()),
            (Simple::Short(-300), (-300_i16).into()),
            (Simple::Int(-1), (-1_i32).into()),
            (Simple::Int(i32::MIN), i32::MIN.into()),
            (Simple::Long(-1), (-1_i64).into()),
            (Simple::Long(i64::MIN), i64::MIN.into()),
            (Simple::Float(0.1.into()), 0.1_f32.into()),
            (Simple::Double(0.1.into()), 0.1_f64.into()),
            (Simple::Char('🐪'), "🐪".into()),
            (Simple::Timestamp(Timestamp::from(-7)), (-7_i64).into()),
            (Simple::Uuid([0xab; 16].into()), "abababab-abab-abab-abab-abababababab".into()),
            (Simple::Binary(vec![0, 0xff].into()), vec![0_u8, 0xff].into()),
            (Simple::String(long.clone()), long.into()),
            (Simple::Symbol("a".into()), "a".into()),
            (Simple::Decimal32([1, 2, 3, 4].into()), vec![0x74_u8, 1, 2, 3, 4].into()),
        ];
        for (written, expected) in cases {
            let encoded = serde_amqp::to_vec(&written).unwrap();
            let mut rest = encoded.as_slice();
            let read = Item::take(&mut rest).and_then(Item::to_value).unwrap();
            assert_eq!((format!("{read:?}"), rest.len()), (format!("{expected:?}"), 0));
        }
    }

    #[test]
    fn descriptors_nest_to_any_depth_and_a_length_is_not_trusted() {
        let deep = [[DESCRIBED, 0x44].repeat(1_000_000), vec![NULL]].concat();
        assert_eq!(Item::take(&mut deep.as_slice()).unwrap().encoded.len(), deep.len());
        assert_eq!(Item::take(&mut &[0xb0, 0xff, 0xff, 0xff, 0xff, 0][..]).err(), Some(CUT_SHORT));
    }
}
