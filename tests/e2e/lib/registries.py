"""Shell scripts that publish a package named greeter below $OUTSIDE, which $REGISTRY serves."""

NPM = """
mkdir -p $TMPDIR/package && cd $TMPDIR
for name in greeter waver; do
    manifest='"name": "'$name'", "version": "1.0.0", "bin": {"'$name'": "index.js"}'
    echo "{$manifest}" >package/package.json
    printf '#!/usr/bin/env node\\nconsole.log("hello from %s")' $name >package/index.js
    tar czf $OUTSIDE/$name.tgz package
    dist='"tarball": "'$REGISTRY/$name.tgz'", "shasum": "'$(sha1sum <$OUTSIDE/$name.tgz | cut -c-40)'"'
    echo '{"name": "'$name'", "dist-tags": {"latest": "1.0.0"}, "time": {"1.0.0": "2020-01-01T00:00:00Z"},
        "versions": {"1.0.0": {'"$manifest"', "dist": {'"$dist"'}}}}' >$OUTSIDE/$name
done
cd - >/dev/null
"""

PYPI = """
mkdir -p $TMPDIR/wheel/greeter-1.0.dist-info $OUTSIDE/simple/greeter && cd $TMPDIR/wheel
echo 'def main(): print("hello from greeter")' >greeter.py
info=greeter-1.0.dist-info
printf 'Metadata-Version: 2.1\\nName: greeter\\nVersion: 1.0\\n' >$info/METADATA
printf 'Wheel-Version: 1.0\\nGenerator: test\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' >$info/WHEEL
printf '[console_scripts]\\ngreeter = greeter:main\\n' >$info/entry_points.txt
printf '%s,,\\n' greeter.py $info/{METADATA,WHEEL,entry_points.txt,RECORD} >$info/RECORD
python3 -m zipfile -c $OUTSIDE/simple/greeter/greeter-1.0-py3-none-any.whl greeter.py $info
cd - >/dev/null
"""

CARGO = """
mkdir -p $TMPDIR/greeter-1.0.0/src $OUTSIDE/crates/gr/ee && cd $TMPDIR
printf '[package]\\nname = "greeter"\\nversion = "1.0.0"\\n' >greeter-1.0.0/Cargo.toml
echo 'pub fn greet() { println!("hello from greeter"); }' >greeter-1.0.0/src/lib.rs
tar czf $OUTSIDE/greeter.crate greeter-1.0.0
cd $OUTSIDE/crates
echo '{"dl": "'$REGISTRY'/{crate}.crate"}' >config.json
sum=$(sha256sum <../greeter.crate | cut -c-64)
echo '{"name": "greeter", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "'$sum'"}' >gr/ee/greeter
git init -q && git add . && git commit -qm index
cd $OUTSIDE/../work
"""

GO = """
mkdir -p $TMPDIR/example.com/greeter@v1.0.0 $OUTSIDE/example.com/greeter/@v && cd $TMPDIR
module=example.com/greeter@v1.0.0 published=$OUTSIDE/example.com/greeter/@v
echo 'module example.com/greeter' | tee $published/v1.0.0.mod >$module/go.mod
echo 'package greeter; const Text = "hello from greeter"' >$module/greeter.go
python3 -c "import sys, zipfile as z; f = z.ZipFile(sys.argv[1], 'w'); [*map(f.write, sys.argv[2:])]" \\
    $published/v1.0.0.zip $module/*
echo v1.0.0 >$published/list
echo '{"Version": "v1.0.0"}' >$published/v1.0.0.info
cd - >/dev/null
"""

MAVEN = """
published=$OUTSIDE/maven/test/greeter/1.0 && mkdir -p $published $TMPDIR/classes && cd $TMPDIR
echo 'public class Greeter { public static final String TEXT = "hello from greeter"; }' >Greeter.java
javac -d classes Greeter.java && jar cf $published/greeter-1.0.jar -C classes .
echo '<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>greeter</artifactId>
    <version>1.0</version><packaging>pom</packaging></project>' >$published/greeter-1.0.pom
cd - >/dev/null
"""

GEMS = """
mkdir -p $TMPDIR/gem/lib $OUTSIDE/gems && cd $TMPDIR/gem
echo 'puts "hello from greeter"' >lib/greeter.rb
echo 'Gem::Specification.new("greeter", "1.0") { |s|
    s.summary = s.author = "a"; s.files = Dir["lib/*"] }' >g.gemspec
gem build g.gemspec -o $OUTSIDE/gems/greeter-1.0.gem && gem generate_index -d $OUTSIDE
cd - >/dev/null
"""
