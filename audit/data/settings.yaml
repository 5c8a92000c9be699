# The harmless keys of each kind of settings file. A rule names a kind with `unless: harmless_KIND`.
#
# A key is a glob on "section/key", in which case, "-" and "_" do not count. Whatever a glob matches, a
# value that looks secret is left out. `bundle` is the --with bundle that opens the real file. `optional`
# marks a tool that treats a file which it may not read as an empty one.
npm:
  format: ini
  bundle: npm
  optional: true
  keys:
    - &npm_places "{registry,@*:registry,replace-registry-host,proxy,http-proxy,https-proxy,noproxy,strict-ssl,ca,cafile,\
      prefix,cache,tmp,{store,cache,state,logs,modules,virtual-store,global,global-bin}-dir,{,node-}mirror*,disturl,\
      *-{mirror,binary-host,binary-site}}"
    - &npm_installing "{save*,omit*,include*,install-{links,strategy},legacy-{peer-deps,bundling},strict-*,engine-strict,\
      ignore-*,allow-*,foreground-scripts,prefer-*,offline,package-lock*,lockfile*,frozen-lockfile,bin-links,before,\
      min{,imum}-release-age*,cpu,os,libc,production,optional,force,yes,audit*,fund,fetch-*,maxsockets,\
      {network,child}-concurrency,auto-install-peers,*hoist*,node-linker,package-import-method,resolution-mode,\
      dedupe-*,link-workspace-packages,side-effects-cache*,verify-*,enable-*,{only,never}-built-dependencies,\
      trust-policy*,block-exotic-subdeps,manage-package-manager-versions,package-manager-strict*,use-node-version}"
    - &npm_running "{script-shell,shell*,node-{options,gyp},python,git,git-{tag-version,checks},editor,browser,viewer,loglevel,logs-max,progress,\
      color,unicode,depth,timing,update-notifier,umask,init*,scope,access,tag*,preid,message,provenance,\
      sign-git-*,commit-hooks,workspaces*,if-present,auth-type}"
pnpm:
  format: yaml
  bundle: npm
  keys: [*npm_places, *npm_installing, *npm_running, "registries/*", "allow-builds/*"]
yarn_classic:
  format: ini
  bundle: npm
  keys:
    - *npm_places
    - *npm_installing
    - *npm_running
    - "{yarn-*,{cache,global}-folder,network-timeout,last-update-check,disable-self-update-check,version-*,{install,add,run}.*}"
yarn:
  format: yaml
  bundle: npm
  keys:
    - "{,npm-scopes/*/}npm-{registry-server,publish-registry,audit-registry,publish-access,minimal-age-gate}"
    - "{enable-*,*-folder,node-linker,nm-*,pnp-*,http-{proxy,retry,timeout},https-{proxy,ca-file-path},yarn-path}"
    - "{network-concurrency,unsafe-http-whitelist,compression-level,checksum-behavior,default-*,prefer-*,init-scope}"
    - "{npm-preapproved-packages,progress-bar-style,telemetry-interval}"
    - "{supported-architectures,package-extensions,plugins,log-filters}{,/**}"
bun:
  format: toml
  bundle: npm
  keys:
    - "install/{registry,scopes/*}{,/url}"
    - "install/{cache,lockfile}{,/*}"
    - "install/{optional,dev,peer,production,exact,auto,frozen-lockfile,save-text-lockfile,global-*,ca,cafile,linker}"
    - "install/{ignore-scripts,minimum-release-age*,concurrent-scripts,prefer,security/scanner}"
    - "{telemetry,smol,log-level,run/*,test/*,console/*}"
pip:
  format: python-ini
  bundle: pypi
  optional: true
  keys:
    - "*/{{,extra-}index{,-url},find-links,trusted-host,proxy,cert,{,default-}timeout,retries,no-*,cache-dir}"
    - "*/{require-*,disable-pip-version-check,break-system-packages,user,prefix,target,{only,prefer}-binary,pre}"
    - "*/{constraint,upgrade*,use-*,format,progress-bar,quiet,verbose,root-user-action,keyring-provider,uploaded-prior-to}"
uv:
  format: toml
  bundle: pypi
  keys:
    - "{,pip/}{{,extra-}index-url,index-strategy,find-links,no-*,exclude-newer*,link-mode,resolution,prerelease}"
    - "{,pip/}{compile-bytecode,keyring-provider,only-binary,require-hashes,system,break-system-packages,python*}"
    - "index{,/{name,url,default,explicit,format,publish-url}}"
    - "{cache-dir,offline,native-tls,system-certs,allow-insecure-host,concurrent-*,preview*,required-version,add-bounds}"
conda:
  format: yaml
  bundle: pypi
  keys:
    - "{{,default-,mirrored-,custom-,custom-multi,allowlist-,denylist-}channels{,/*},channel-{alias,priority}}"
    - "{{envs,pkgs}-dirs,root-prefix,solver,offline,ssl-verify,proxy-servers/*,{pinned,create-default}-packages}"
    - "{auto-*,always-*,changeps1,env-prompt,show-channel-urls,report-errors,remote-*,repodata-*,*-threads}"
cargo:
  format: toml
  bundle: cargo
  keys:
    - "{alias,build,cache,cargo-new,doc,env,future-incompat-report,host,http,install,net,patch,profile}{,/**}"
    - "{resolver,source,target,term,unstable,paths,include}{,/**}"
    - "{registry/default,registries/*/{index,protocol}}"
go:
  format: properties
  bundle: go
  optional: true
  keys:
    - "GO{PROXY,PRIVATE,NOPROXY,NOSUMDB,SUMDB,INSECURE,VCS,FLAGS,PATH,BIN,ROOT,CACHE,MODCACHE,TMPDIR,TOOLCHAIN}"
    - "{GO{OS,ARCH,AMD64,ARM,ARM64,EXPERIMENT,DEBUG,111MODULE,WORK,FIPS140},CGO_*,CC,CXX,AR,PKG_CONFIG}"
maven:
  format: xml
  bundle: maven
  keys:
    - "settings/{local-repository,interactive-mode,offline,plugin-groups{,/*},active-profiles{,/*}}"
    - "settings/{mirrors{,/mirror/*},profiles,servers,proxies}"
    - "settings/proxies/proxy/{id,active,protocol,host,port,non-proxy-hosts}"
    - "settings/{,profiles/profile/}{repositories,plugin-repositories}/**"
    - "settings/profiles/profile/{id,activation/**}"
    - "settings/profiles/profile/properties/{maven.{compiler,test,javadoc}.*,project.*,java.version,skip*,download*}"
gradle:
  format: properties
  bundle: maven
  keys:
    - "org.gradle.{daemon*,jvmargs,java.*,parallel,caching*,configur*,console*,workers.*,logging.*,warning.*}"
    - "org.gradle.{vfs.*,priority,welcome,debug*,dependency.verification*,unsafe.*,tooling.*}"
    - "{kotlin,kapt,ksp}.{code.style,incremental*,daemon.*,compiler.*,use*}"
    - "android.{use*,enable*,non*,builder.*}"
    - "systemProp.{{http,https}.{proxyHost,proxyPort,nonProxyHosts},file.encoding,javax.net.ssl.trustStore{,Type}}"
bundler:
  format: yaml
  bundle: ruby
  # A login's key is a host's name, such as BUNDLE_GEM__FURY__IO, so a glob here must not fit one.
  keys:
    - "BUNDLE_{PATH,PATH__SYSTEM,BIN,JOBS,RETRY,TIMEOUT,WITH,WITHOUT,ONLY,FROZEN,DEPLOYMENT,CLEAN,AUTO_INSTALL,COOLDOWN}"
    - "BUNDLE_{CACHE_{ALL,PATH},GLOBAL_GEM_CACHE,FORCE_RUBY_PLATFORM,IGNORE_MESSAGES,SILENCE_ROOT_WARNING}"
    - "BUNDLE_{DISABLE_{SHARED_GEMS,VERSION_CHECK},SSL_{CA_CERT,VERIFY_MODE},MIRROR__{ALL,HTTP:**,HTTPS:**}}"
    - "BUNDLE_GEM__{COC,MIT,TEST,CI,LINTER,CHANGELOG}"
    - "BUNDLE_BUILD__{NOKOGIRI,PG,MYSQL2,SQLITE3,FFI,PUMA,EVENTMACHINE,GRPC,PSYCH,OPENSSL}"
gem:
  format: yaml
  bundle: ruby
  keys:
    - "{,:}{gem,install,update,sources,verbose,backtrace,benchmark,update-sources,bulk-threshold,gemhome,gempath}"
    - "{,:}{concurrent-downloads,http-proxy,ssl-{ca-cert,verify-mode},ipv4-fallback-enabled}"
nuget:
  format: xml
  bundle: nuget
  keys:
    - "configuration/{{,disabled-}package-sources,audit-sources,package-source-mapping,package-restore}/**"
    - "configuration/{fallback-package-folders,binding-redirects,package-management,active-package-source}/**"
    - "configuration/config/{global-packages-folder,repository-path,dependency-version,default-push-source}"
    - "configuration/config/{http-proxy,no-proxy,signature-validation-mode}"
