/* What the copy of a settings file keeps. Every secret here has "hush" in it. */
#include "audit/settings/copy.h"
#include "policy/util/text.h"
#include "tests/support/unit.h"

struct row {
    const char *kind, *text, *kept;
};

static enum copy_result copy(const char *kind, const char *text, struct buf *out)
{
    AUTO_BUF struct buf file = {0};
    buf_set(&file, text);
    return settings_copy(kind, &file, out);
}

TEST(secrets_are_left_out_and_settings_stay)
{
    const struct row rows[] = {
        {"npm",
         "registry=https://me:hush@r.test/ ; hush\r\n//r.test/:_authToken=hush\r@a:registry = "
         "https://a.test/@a\n"
         "# _auth=hush\n_auth=hush\nsave-exact=true\nmy-key=hush\nomit[]=dev",
         "registry=https://r.test/ \n@a:registry = https://a.test/@a\nsave-exact=true\nomit[]=dev\n"},
        {"npm",
         "registry=https://r.test/hush4aB9cD2eF7gH1i/me/\n@a:registry=https://r.test/"
         "?t=hush\nproxy=me:hush@p.test\n"
         "@b:registry=https://me:hush/hush@r.test\nnode-options=--token=hush\ninit-token=hush\nfund=false",
         "fund=false\n"},
        {"yarn_classic",
         "registry \"https://r.test\"\n\"//r.test/:_authToken\" hush\n\"@a:registry\" \"https://a.test\"",
         "registry \"https://r.test\"\n\"@a:registry\" \"https://a.test\"\n"},
        {"yarn",
         "nodeLinker: node-modules\nnpmAuthToken: hush\nenableTelemetry: false\nnpmScopes:\n  a:\n"
         "    npmRegistryServer: https://a.test\n    npmAuthIdent: hush\n  b: {npmAuthToken: hush}\n",
         "---\nnodeLinker: node-modules\nenableTelemetry: false\nnpmScopes:\n  a:\n"
         "    npmRegistryServer: https://a.test\n"},
        {"yarn", "npmAuthToken: hush", "--- {}\n"},
        {"pnpm", "storeDir: /s\ntokenHelper: hush", "---\nstoreDir: /s\n"},
        {"bun", "[install]\nregistry = { url = \"https://r.test\", token = \"hush\" }\nexact = true\n",
         "[install]\nexact = true\n"},
        {"pip",
         "[global]\nextra-index-url =\n  https://me:hush@a.test\n# hush\n\n  https://b.test\nsecret =\n"
         "  timeout = hush\ntimeout: 5\n[other]\npassword = hush\n",
         "[global]\nextra-index-url =\n    https://a.test\n    https://b.test\ntimeout: 5\n"},
        {"uv", "[[index]]\nurl = \"https://me:hush@r.test\" # hush\ndefault = true\n",
         "[[index]]\nurl = \"https://r.test\" \ndefault = true\n"},
        {"conda", "channels:\n- https://c.test/t/hush/me\n- local\n", "---\nchannels:\n  - local\n"},
        {"cargo",
         "x = '''\n[build]\njobs = hush'''\n[registries.a]\nindex = \"sparse+https://r.test\"\ntoken = "
         "\"hush\"\n"
         "[build]\nrustflags = [\n\"-C\", # hush\n\"x]\"]\n[env]\nAPI_KEY = \"hush\"\n",
         "[registries.a]\nindex = \"sparse+https://r.test\"\n[build]\nrustflags = [\n\"-C\", \n\"x]\"]\n"},
        {"go", "GOPROXY=https://me:hush@r.test,direct\nGOAUTH=hush\n", "GOPROXY=https://r.test,direct\n"},
        {"gradle",
         "signing.key=a\\\r\norg.gradle.parallel=hush\norg.gradle.jvmargs=-Dhttp.proxyPassword=hush\n"
         "org.gradle.daemon false\nsystemProp.https.proxyPassword=hush",
         "org.gradle.daemon false\n"},
        {"bundler",
         "---\nBUNDLE_GEM__FURY__IO: \"hush\"\nBUNDLE_PATH: \"vendor\"\nBUNDLE_MIRROR__TEST: \"hush\"\n",
         "---\nBUNDLE_PATH: vendor\n"},
        {"gem", ":sources:\n- https://me:hush@r.test/\ngem: --no-document\n:my_key: hush\n",
         "---\n:sources:\n  - https://r.test/\ngem: \"--no-document\"\n"},
        {"maven",
         "<settings xmlns='n'><!-- hush --><offline>true</offline><servers><server><id>a</id><password>hush"
         "</password></server></servers><mirrors>hush<mirror><id>a&amp;b</id></mirror></"
         "mirrors><profiles><profile>"
         "<properties><sonar.login>hush</sonar.login></properties></profile></profiles></settings>",
         "<settings "
         "xmlns=\"n\"><offline>true</offline>\n<mirrors><mirror><id>a&#38;b</id>\n</mirror>\n</mirrors>\n"
         "</settings>\n"},
        {"nuget",
         "<configuration><packageSources><clear/><add key='a' "
         "value='https://r.test'/></packageSources><apikeys>"
         "<add key='a' value='hush'/></apikeys><config><add key='http_proxy.password' value='hush'/></config>"
         "</configuration>",
         "<configuration><packageSources><clear></clear>\n<add key=\"a\" value=\"https://r.test\"></add>\n"
         "</packageSources>\n</configuration>\n"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_BUF struct buf out = {0};
        enum copy_result result = copy(rows[i].kind, rows[i].text, &out);
        const char *after_notice = strchrnul(out.data, '\n');
        assert_string_equal(after_notice + (*after_notice != '\0'), rows[i].kept);
        assert_int_equal(result, COPY_PARTIAL);
    }
}

TEST(a_harmless_file_is_copied_byte_for_byte)
{
    const char *const rows[][2] = {
        {"npm", ""},
        {"npm", "\xef\xbb\xbf  registry = http://127.0.0.1:4873/\r\n\r\n"},
        {"pip", "[global]\nindex-url = https://r.test/simple\n"},
        {"cargo", "[target.'cfg(unix)']\nlinker = 'cc'\n[patch.a]\nb = { git = 'ssh://git@r.test/b' }\n"},
        {"yarn", "enableTelemetry: false\n"},
        {"maven",
         "<?xml version=\"1.0\"?>\n<settings>\n  <offline>true</offline>\n  <servers/>\n</settings>\n"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_BUF struct buf out = {0};
        enum copy_result result = copy(rows[i][0], rows[i][1], &out);
        assert_string_equal(out.data, rows[i][1]);
        assert_int_equal(result, COPY_WHOLE);
    }
}

TEST(what_cannot_be_followed_is_not_copied)
{
    AUTO_BUF struct buf deep = {0}, out = {0};
    for (int i = 0; i < 100; i++)
        buf_add_str(&deep, i == 32 ? "<a/>" : "<a>");
    const char *const rows[][2] = {{"maven", "<settings><offline>"}, {"maven", deep.data}, {"yarn", "a: [b"},
                                   {"cargo", "[build]\njobs = \"2"}, {"uv", "index = ["},  {"unknown", ""}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(copy(rows[i][0], rows[i][1], &out), COPY_FAILED);
        assert_string_equal(out.data, "");
    }
    assert_int_equal(copy("npm", "_auth=hush", &out), COPY_NEEDLESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_left_out_and_settings_stay),
        cmocka_unit_test(a_harmless_file_is_copied_byte_for_byte),
        cmocka_unit_test(what_cannot_be_followed_is_not_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
