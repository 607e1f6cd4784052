//! Passes values between `tokio-postgres`'s traits and sqlx. Both use the server's binary format.

use bytes::BytesMut;
use sqlx::encode::IsNull;
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArgumentBuffer, PgArguments, PgRow, PgTypeInfo};
use sqlx::{Arguments as _, Encode, Postgres, Row, ValueRef};
use tokio_postgres::types::{self, FromSql, ToSql, Type, WrongType};

use crate::BoxError;
use crate::backends::postgres::database::Arguments;

struct Argument<'a>(&'a (dyn ToSql + Sync), &'a Type);

impl sqlx::Type<Postgres> for Argument<'_> {
    /// The type differs from value to value, so `produces` gives it.
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(Type::UNKNOWN.oid()))
    }
}

impl Encode<'_, Postgres> for Argument<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxError> {
        let mut bytes = BytesMut::new();
        if let types::IsNull::Yes = self.0.to_sql_checked(self.1, &mut bytes)? {
            return Ok(IsNull::Yes);
        }
        buffer.extend_from_slice(&bytes);
        Ok(IsNull::No)
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(PgTypeInfo::with_oid(Oid(self.1.oid())))
    }
}

pub(super) fn encode(arguments: Arguments<'_>) -> sqlx::Result<PgArguments> {
    let mut encoded = PgArguments::default();
    for (value, of_type) in arguments {
        encoded.add(Argument(*value, of_type)).map_err(sqlx::Error::Encode)?;
    }
    Ok(encoded)
}

pub(in crate::backends::postgres) fn decode<'a, T: FromSql<'a>>(
    row: &'a PgRow,
    index: usize,
) -> Result<T, BoxError> {
    let value = row.try_get_raw(index)?;
    let of_type = value.type_info().oid().and_then(|oid| Type::from_oid(oid.0));
    let of_type = of_type.unwrap_or(Type::UNKNOWN);
    if !T::accepts(&of_type) {
        return Err(WrongType::new::<T>(of_type).into());
    }
    let bytes = if value.is_null() { None } else { Some(value.as_bytes()?) };
    T::from_sql_nullable(&of_type, bytes)
}
