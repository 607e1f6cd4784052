//! The functions, operators, methods and fields of Camel's Simple language that ours lacks.

use super::{Table, look_up};

pub(super) const FUNCTIONS: &Table = &[
    ("bodyAs mandatoryBodyAs out", "write `${body}`"),
    ("bodyOneLine", r"write `${body.replaceAll('[\r\n]', '')}`"),
    ("originalBody", "keep it first, with `.set_property(\"original\", body())`"),
    ("headerAs", "write `${header.NAME}`, which compares as a number if it is one"),
    ("variable variables variableAs exchangePropertyAs", "write `${exchangeProperty.NAME}`"),
    (
        "convertTo val",
        "write the value itself, as in `${header.count}`, which compares as a number if it is one",
    ),
    ("uuid", "write `${exchangeId}`, which is 32 hexadecimal digits and new for each exchange"),
    (
        "id messageId",
        "write `${exchangeId}`, which is new for each exchange, or a broker's own id, such as `${header.JMSMessageID}`",
    ),
    (
        "messageTimestamp",
        "read the source's header, such as `${header.JMSTimestamp}` or `${header.CamelKafkaTimestamp}`",
    ),
    (
        "date dateWithTimezone",
        "the only time is the present one in UTC, as in `${date:now:yyyy-MM-dd}`. For any other, use a closure, `|exchange| ..`",
    ),
    ("fromRouteId routeGroup stepId", "a route has only its own id, `${routeId}`"),
    ("sysenv hostName", "read the environment, as in `${env.HOSTNAME}`"),
    ("sys camelId", "write `${properties:name}` or `${env.NAME}`"),
    ("propertiesExist", "give the property a default, as in `${properties:name:none} != 'none'`"),
    (
        "jsonpath simpleJsonpath jq",
        "write the path after `body`, as in `${body.items[0].sku}`, or first `.set_header(\"sku\", json_path(\"$.items[0].sku\"))`",
    ),
    ("xpath", "first write `.set_header(\"id\", xpath(\"/order/@id\"))`"),
    ("replace", "call the method, as in `${body.replace('a', 'b')}`"),
    ("substring", "call the method, as in `${body.substring(0, 3)}`"),
    ("trim", "call the method, as in `${body.trim()}`"),
    ("uppercase", "call the method, as in `${body.toUpperCase()}`"),
    ("lowercase", "call the method, as in `${body.toLowerCase()}`"),
    ("length", "call the method, as in `${body.length()}`"),
    ("size", "call the method, as in `${body.size()}`"),
    ("split", "call the method, as in `${body.split(',')}`"),
    ("isEmpty", "call the method, as in `${body.isEmpty()}`"),
    ("contains", "use the operator that ignores case, as in `${body} ~~ 'a'`"),
    ("substringBefore", "write `${body.replaceAll('(?s)-.*', '')}` for the text before `-`"),
    ("substringAfter", "write `${body.replaceAll('^[^-]*-', '')}` for the text after `-`"),
    (
        "substringBetween",
        "keep a group of a regex, as in `${body.replaceAll('(?s).*?<(.*?)>.*', '$1')}`",
    ),
    ("normalizeWhitespace", "write `${body.replaceAll('[[:space:]]+', ' ').trim()}`"),
    ("unquote", "write `${body.replaceAll('^\"|\"$', '')}`"),
    ("concat", "write the parts side by side, as in `${header.first} ${header.last}`"),
    ("isAlpha isAlphaNumeric isNumeric", "use a regex, as in `${body} regex '[0-9]+'`"),
    ("not", "`!` goes on the operator, as in `${body} !contains 'a'`"),
    ("iif", CHOOSE),
    ("assert", "use `.validate(predicate, message = \"text\")`"),
    ("throwException", "use `.fail(\"text\")`"),
    ("setHeader", "use `.set_header(name, value)`"),
    ("setVariable", "use `.set_property(name, value)`"),
    ("base64Encode", "use `.marshal(base64())`, which encodes the body"),
    ("base64Decode", "use `.unmarshal(base64())`, which decodes the body"),
    (
        "toJson toJsonBody toPrettyJson toPrettyJsonBody pretty prettyBody",
        "`${body}` shows JSON as it is, and `.marshal(json())` makes it. Nothing indents it",
    ),
    (
        "list map empty newEmpty quote safeQuote",
        "build JSON with `.set_body(json_template(\"[${header.a}, ${header.b}]\"))`, which quotes and escapes text",
    ),
    (
        "filter",
        "select with a query, as in `.set_body(json_path(\"$[?@.total > 5]\"))`, or use `.map_body(function)`",
    ),
    (
        "average sum min max collate distinct forEach join listAdd listRemove mapAdd mapRemove range reverse shuffle skip sort",
        "Simple does not compute with lists. Use `.map_body(function)`, or a closure, `|exchange| ..`",
    ),
    (
        "abs ceil floor random capitalize pad hash htmlClean htmlDecode htmlParse bodyType kindOfType threadId threadName",
        "use a closure, `|exchange| ..`",
    ),
    (
        "bean ref type function exchange camelContext messageAs",
        "there are no beans or classes. Use a closure, `|exchange| ..`",
    ),
    ("load", "write `.set_body(constant(include_str!(\"letter.txt\")))`"),
    ("messageHistory", "no history is kept. An error names its route, step and line"),
    (
        "attachment* clearAttachments",
        "a message has no attachments. For the files of an upload, use `.split(form_files()) { .. }`",
    ),
    ("a2a", "the A2A protocol is not built in. Read its JSON with a path, such as `${body.id}`"),
];

const CHOOSE: &str =
    "set the value in each branch of a `choice`, or use a closure, `|exchange| ..`";

pub(super) const OPERATORS: &Table = &[
    (
        "is",
        "there are no Java types. Test the text, as in `${body} regex '[0-9]+'`, or use a closure, `|exchange| ..`",
    ),
    ("++ --", "Simple has no arithmetic. Use a closure, `|exchange| ..`"),
    ("? ?:", CHOOSE),
    ("~> ?~>", "chain methods, as in `${header.name.trim().toUpperCase()}`"),
];

/// Java's methods, and those that a Rust programmer may try.
pub(super) const METHODS: &Table = &[
    ("len count", "write `.size()` or `.length()`"),
    ("strip", "write `.trim()`"),
    ("charAt", "write `.substring(0, 1)`"),
    ("concat", "write the text after the closing `}`"),
    ("equals", "use the operator, as in `${body} equals 'a'`"),
    ("matches", "use the operator, as in `${body} regex '[0-9]+'`"),
    ("replaceFirst", "write `.replaceAll('^a', 'b')`, with a regex that starts with `^`"),
    ("get", "write `[0]` for an item, or `['name']` for a field"),
    ("containsKey", "test the field, as in `${body.id} != null`"),
];

/// What follows `exception.`.
pub(super) const EXCEPTION: &Table = &[
    ("class", "write `${exception.kind}`, or select by type with `.on_exception(Type) { .. }`"),
    ("localizedMessage", "write `${exception.message}`"),
    ("status statusText httpResponseCode", "write `${exception.statusCode}`"),
    ("body", "write `${exception.responseBody}`"),
];

/// What follows `file:`.
pub(super) const FILE: &Table = &[(
    "parent path absolute absolute.path",
    "a message knows only its path within the source's folder, `${file:name}`",
)];

pub(crate) fn function_advice(name: &str) -> Option<&'static str> {
    look_up(FUNCTIONS, name)
}

/// The look-up is exact, because hyphens count in an operator.
pub(crate) fn operator_advice(operator: &str) -> Option<&'static str> {
    let row = OPERATORS.iter().find(|(names, _)| names.split(' ').any(|name| name == operator));
    row.map(|(_, advice)| *advice)
}

pub(crate) fn method_advice(name: &str) -> Option<&'static str> {
    look_up(METHODS, name)
}

pub(crate) fn exception_advice(field: &str) -> Option<&'static str> {
    look_up(EXCEPTION, field)
}

pub(crate) fn file_advice(part: &str) -> Option<&'static str> {
    look_up(FILE, part)
}
