#include "audit/settings/sieve.h"

#include "policy/util/text.h"

#include <expat.h>

#define BLANKS " \t\r\n"

enum {
    MAX_DEPTH = 32
};

/* An element is written when it starts, and taken back when it ends with nothing kept in it. */
struct open_element {
    size_t out_length, path_length;
    bool has_children;
    bool keeps_something;
};

struct xml_sieve {
    XML_Parser parser;
    struct sieve *sieve;
    struct buf *out;
    struct buf text;
    struct open_element open[MAX_DEPTH + 1]; /* [0] stands for the document */
    size_t depth;
};

static void add_escaped(struct buf *out, const char *text)
{
    for (; *text; text++)
        buf_printf(out, strchr("<>&\"", *text) ? "&#%d;" : "%c", *text);
}

static void drop_text(struct xml_sieve *xml)
{
    xml->sieve->left_out |= strspn(buf_str(&xml->text), BLANKS) < xml->text.length;
    buf_truncate(&xml->text, 0);
}

/* Returns whether all of them were kept. The root's attributes, which name its schema, need no listing. */
static bool add_attributes(struct xml_sieve *xml, const char **attributes)
{
    for (; *attributes; attributes += 2) {
        AUTO_BUF struct buf value = {0};
        if (xml->depth == 1 && (text_after(attributes[0], "xmlns") || text_after(attributes[0], "xsi:")))
            buf_set(&value, attributes[1]);
        else if (!sieve_value(xml->sieve, attributes[1], &value))
            return false;
        buf_printf(xml->out, " %s=\"", attributes[0]);
        add_escaped(xml->out, buf_str(&value));
        buf_add_char(xml->out, '"');
    }
    return true;
}

static void start_element(void *context, const char *name, const char **attributes)
{
    struct xml_sieve *xml = context;
    if (xml->depth == MAX_DEPTH) {
        XML_StopParser(xml->parser, XML_FALSE);
        return;
    }
    drop_text(xml);
    xml->open[xml->depth].has_children = true;
    struct open_element *element = &xml->open[++xml->depth];
    /* NuGet writes every setting as <add key="NAME" value="VALUE"/>. */
    const char *key = name;
    for (const char **attribute = attributes; *attribute; attribute += 2)
        if (text_equal(name, "add") && text_equal(attribute[0], "key"))
            key = attribute[1];
    *element = (struct open_element){.out_length = xml->out->length,
                                     .path_length = sieve_enter(xml->sieve, key, strlen(key))};
    buf_printf(xml->out, "<%s", name);
    /* An element that lost an attribute is treated as no leaf, so that only its children can keep it. */
    element->has_children = !add_attributes(xml, attributes);
    buf_add_char(xml->out, '>');
}

static void end_element(void *context, const char *name)
{
    struct xml_sieve *xml = context;
    const struct open_element *element = &xml->open[xml->depth];
    AUTO_BUF struct buf value = {0};
    bool kept = element->keeps_something || xml->depth == 1;
    if (!kept && !element->has_children && sieve_value(xml->sieve, buf_str(&xml->text), &value)) {
        add_escaped(xml->out, buf_str(&value));
        buf_truncate(&xml->text, 0);
        kept = true;
    }
    drop_text(xml);
    if (kept)
        buf_printf(xml->out, "</%s>\n", name);
    else
        buf_truncate(xml->out, element->out_length);
    buf_truncate(&xml->sieve->path, element->path_length);
    xml->depth -= xml->depth > 0;
    xml->open[xml->depth].keeps_something |= kept;
}

static void add_text(void *context, const char *text, int length)
{
    buf_add(&((struct xml_sieve *)context)->text, text, (size_t)length);
}

/* Comments, declarations and the like. */
static void skip_markup(void *context, const char *text, int length)
{
    bool plain = (length >= 6 && !memcmp(text, "<?xml ", 6)) || (length > 0 && strchr(BLANKS, *text));
    ((struct xml_sieve *)context)->sieve->left_out |= !plain;
}

bool sieve_xml(struct sieve *sieve, const struct buf *text, struct buf *out)
{
    struct xml_sieve xml = {.parser = XML_ParserCreate(NULL), .sieve = sieve, .out = out};
    if (!xml.parser)
        return false;
    XML_SetUserData(xml.parser, &xml);
    XML_SetElementHandler(xml.parser, start_element, end_element);
    XML_SetCharacterDataHandler(xml.parser, add_text);
    XML_SetDefaultHandler(xml.parser, skip_markup); /* This also keeps entities from being expanded. */
    bool understood = XML_Parse(xml.parser, buf_str(text), (int)text->length, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(xml.parser);
    buf_free(&xml.text);
    return understood;
}
